// Spins in Go and in the handler of a signal, and in C if built with goroutines_cgo.go.
package main

import (
	"os"
	"runtime"
	"syscall"
)

var sink int
var inC = func() {}

//go:noinline
func leaf() {
	for i := 0; i < 100000; i++ {
		sink += i
	}
}

//go:noinline
func middle() { leaf() }

//go:noinline
func signals() {
	for i := 0; i < 20; i++ {
		syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGURG)
	}
}

func main() {
	var used syscall.Rusage
	runtime.LockOSThread()
	for used.Utime.Nano()+used.Stime.Nano() < 300e6 {
		middle()
		signals()
		inC()
		syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	}
}
