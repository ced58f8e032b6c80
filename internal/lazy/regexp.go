// Package lazy puts off work that every command would otherwise do at its start.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp is regexp.MustCompile, at the first call of what it returns.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
