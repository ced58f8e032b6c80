package main

import (
	"runtime"
	"runtime/debug"
)

// postponeCollection puts the first collection off until the heap has 16 MB,
// which most commands never reach. From then on the collector runs as usual.
func postponeCollection() {
	usual := debug.SetGCPercent(400)
	runtime.AddCleanup(new([32]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
