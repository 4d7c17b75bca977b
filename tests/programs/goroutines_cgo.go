package main

// static volatile long total;
// __attribute__((noinline)) void in_c(void) { for (int i = 0; i < 100000; i++) total++; }
import "C"

func init() { inC = func() { C.in_c() } }
