"""Intel PT packets as bytes, from volume 3 of Intel's manual. A trace is their sum."""

PAD = b"\0"
PSB = b"\x02\x82" * 8
PSBEND = b"\x02\x23"
OVF = b"\x02\xf3"
TRACESTOP = b"\x02\x83"
BAD = b"\x05"

# The ways to compress an address, and the bytes that each keeps.
NO_IP, LOW_16, LOW_32, SIGNED_48, LOW_48, FULL = 0, 1, 2, 3, 4, 6
IP_SIZES = {NO_IP: 0, LOW_16: 2, LOW_32: 4, SIGNED_48: 6, LOW_48: 6, FULL: 8}


def little(value, size):
    return (value % 256**size).to_bytes(size, "little")


def tnt_bits(outcomes):
    return int("1" + outcomes.replace("T", "1").replace("N", "0"), 2)


def tnt(outcomes):
    """Up to 6 of T and N, oldest first."""
    return bytes([tnt_bits(outcomes) << 1])


def long_tnt(outcomes):
    """Up to 47."""
    return b"\x02\xa3" + little(tnt_bits(outcomes), 6)


def ip_packet(opcode):
    def build(ip=None, compression=SIGNED_48):
        compression = NO_IP if ip is None else compression
        return bytes([compression << 5 | opcode]) + little(ip or 0, IP_SIZES[compression])

    return build


tip, pge, pgd, fup = map(ip_packet, (0x0D, 0x11, 0x01, 0x1D))


def mode_exec(bits, interrupts=False):
    return bytes([0x99, {16: 0, 64: 1, 32: 2}[bits] | interrupts << 2])


def mode_tsx(inside=False, aborted=False):
    return bytes([0x99, 0x20 | inside | aborted << 1])


def tsc(ticks):
    return b"\x19" + little(ticks, 7)


def tma(ctc, fast_counter=0):
    return b"\x02\x73" + little(ctc, 2) + PAD + little(fast_counter, 2)


def mtc(ctc):
    return b"\x59" + little(ctc, 1)


def cyc(cycles):
    packet = [(cycles & 31) << 3 | (cycles > 31) << 2 | 3]
    cycles >>= 5
    while cycles:
        packet.append((cycles & 127) << 1 | (cycles > 127))
        cycles >>= 7
    return bytes(packet)


def cbr(ratio):
    return b"\x02\x03" + little(ratio, 2)


def pip(cr3, guest=False):
    return b"\x02\x43" + little(cr3 >> 5 << 1 | guest, 6)


def vmcs(address):
    return b"\x02\xc8" + little(address >> 12, 5)


def mnt(payload):
    return b"\x02\xc3\x88" + little(payload, 8)


def ptw(payload, size=4, has_ip=False):
    return bytes([2, 0x12 | (size == 8) << 5 | has_ip << 7]) + little(payload, size)


def exstop(has_ip=False):
    return bytes([2, 0x62 | has_ip << 7])


def mwait(hints, extensions=0):
    return b"\x02\xc2" + little(hints, 4) + little(extensions, 4)


def pwre(state, sub_state=0, by_hardware=False):
    return bytes([2, 0x22, by_hardware << 7, state << 4 | sub_state])


def pwrx(last, deepest, reason):
    return b"\x02\xa2" + little(reason << 8 | last << 4 | deepest, 5)


def bbp(block_type, item_size=8):
    return bytes([2, 0x63, (item_size == 4) << 7 | block_type])


def bip(item, value, size=8):
    return bytes([item << 3 | 4]) + little(value, size)


def bep(has_ip=False):
    return bytes([2, 0x33 | has_ip << 7])


def cfe(event_type, vector=0, has_ip=False):
    return bytes([2, 0x13, has_ip << 7 | event_type, vector])


def evd(data_type, payload):
    return bytes([2, 0x53, data_type]) + little(payload, 8)


def sync(ip=None, time=None, bits=64, status=b"", interrupts=False):
    """PSB+. It has an `ip` while tracing is on."""
    clock = b"" if time is None else tsc(time)
    mode = mode_exec(bits, interrupts)
    return PSB + clock + status + mode + (b"" if ip is None else fup(ip)) + PSBEND
