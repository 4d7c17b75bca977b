// Calls functions a known number of times, in goroutines whose stacks have to grow and move.
package main

import (
	"encoding/hex"
	"sync"
)

// Is called 1 + depth times, and returns in three places.
//
//go:noinline
func descend(depth int) int {
	var pad [200]int
	if depth == 0 {
		return 0
	}
	pad[depth%len(pad)] = depth
	if depth%2 == 0 {
		return descend(depth-1) + pad[3]
	}
	return descend(depth-1) - pad[depth%7]
}

// Its frame is so large that the check of the stack has two branches.
//
//go:noinline
func huge(index int) int {
	var pad [12000]int
	pad[index] = index
	return pad[index/2]
}

//go:noinline
func endless() {
	for {
	}
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 8; i++ {
		group.Add(1)
		go func(i int) {
			descend(99)
			if huge(i) < 0 {
				endless()
			}
			hex.Dump([]byte{1})
			group.Done()
		}(i)
	}
	group.Wait()
	println("finished")
}
