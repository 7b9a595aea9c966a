// Grows a Go heap, which no malloc serves.
package main

import (
	"fmt"
	"runtime/debug"
)

func main() {
	var kept [][]byte
	debug.SetGCPercent(-1)
	fmt.Println("ready")
	fmt.Scanln()
	for i := 0; i < 100; i++ {
		kept = append(kept, make([]byte, 1<<20))
	}
	fmt.Println("grown", len(kept))
	fmt.Scanln()
}
