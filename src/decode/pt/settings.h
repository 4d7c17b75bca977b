/* What a recorder says about an Intel PT trace: in AUXTRACE_INFO, and in its event's config. */
#pragma once

#include "decode/pt/clock.h"

enum pt_setting {
    PT_SETTING_PMU_TYPE,
    PT_SETTING_TIME_SHIFT,
    PT_SETTING_TIME_MULTIPLIER,
    PT_SETTING_TIME_ZERO,
    PT_SETTING_TIME_IS_VALID,
    PT_SETTING_TSC_BIT,
    PT_SETTING_NO_RETURN_COMPRESSION_BIT,
    PT_SETTING_SWITCH_KIND,
    PT_SETTING_SNAPSHOTS,
    PT_SETTING_PER_CPU,
    PT_REQUIRED_SETTINGS,
    PT_SETTING_MTC_BIT = PT_REQUIRED_SETTINGS,
    PT_SETTING_MTC_PERIOD_BITS,
    PT_SETTING_TSC_PER_CTC_NUMERATOR,
    PT_SETTING_TSC_PER_CTC_DENOMINATOR,
    PT_SETTING_CYC_BIT,
    PT_SETTING_MAX_NON_TURBO_RATIO,
    PT_SETTING_FILTER_LENGTH,
    PT_SETTING_CAN_TRACE_EVENTS, /* it follows the filter's string */
    PT_SETTING_COUNT,
};

/* `info` follows the record's kind and its padding. What an old recorder left out is 0. */
MUST_CHECK static inline int pt_settings_parse(struct cursor info,
                                               uint64_t settings[PT_SETTING_COUNT])
{
    if (cursor_left(&info) < PT_REQUIRED_SETTINGS * sizeof(uint64_t))
        return failure(EBADMSG, "the AUXTRACE_INFO record is too short for Intel PT");
    for (size_t i = 0; i < PT_SETTING_COUNT; i++) {
        settings[i] = cursor_u64(&info);
        if (i == PT_SETTING_FILTER_LENGTH && settings[i])
            cursor_take_array(&info, settings[i] / sizeof(uint64_t) + 1, sizeof(uint64_t));
    }
    return 0;
}

static inline struct pt_clock_setup pt_settings_clock(const uint64_t settings[PT_SETTING_COUNT],
                                                      uint64_t config)
{
    uint64_t period_bits = settings[PT_SETTING_MTC_PERIOD_BITS];

    return (struct pt_clock_setup){
        (uint32_t)settings[PT_SETTING_TSC_PER_CTC_NUMERATOR],
        (uint32_t)settings[PT_SETTING_TSC_PER_CTC_DENOMINATOR],
        period_bits ? (config & period_bits) >> __builtin_ctzll(period_bits) & 15 : 0,
        (uint8_t)settings[PT_SETTING_MAX_NON_TURBO_RATIO]};
}
