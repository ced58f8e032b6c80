//go:build !linux

package tree

import "time"

func fileClock() int64 { return time.Now().UnixNano() }

func notesMappedWrites(int) bool { return false }

func hasWriter(int) (has, sure bool) { return false, false }
