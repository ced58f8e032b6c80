package e2e

import (
	"fmt"
	"testing"
)

// tenfold compares a job with one ten times its size, each on a daemon of its own, in time and in memory.
func tenfold(b *testing.B, what string, size int, script func(w *world, size int) string) {
	const command, daemon = ", the command's peak", ", the daemon's peak"
	small, large := fmt.Sprintf(what, size), fmt.Sprintf(what, 10*size)
	took, held := samples{}, samples{}
	for b.Loop() {
		for range 3 {
			for name, size := range map[string]int{small: size, large: 10 * size} {
				w := newWorld(b)
				w.bailey("run", "--", "true").exits(0)
				job := script(w, size)
				took.time(name, func() result { return w.sh("/usr/bin/time -o peak -f %M bailey " + job) })
				held[name+command] = append(held[name+command], parse[float64](b, w.read("peak"))/(1<<10))
				held[name+daemon] = append(held[name+daemon], float64(peakMemory(b, w.daemonPID()))/(1<<20))
				w.sh("bailey down; rm -r " + w.home).exits(0)
			}
		}
	}
	took.report(b, "ms", figure{What: small}, figure{What: large, Against: small, AtMost: 12})
	// Flat is read generously, since a heap swings by a factor of two between collections.
	held.report(b, "MiB", figure{What: small + command}, figure{What: large + command, Against: small + command, AtMost: 2},
		figure{What: small + daemon}, figure{What: large + daemon, Against: small + daemon, AtMost: 2})
}

func BenchmarkOutputScale(b *testing.B) {
	needProgram(b, "/usr/bin/time")
	tenfold(b, "%d MB of output", 100, func(_ *world, megabytes int) string {
		return fmt.Sprintf("run -- head -c %dMB /dev/zero > /dev/null", megabytes)
	})
}

func BenchmarkEntriesScale(b *testing.B) {
	needProgram(b, "/usr/bin/time")
	tenfold(b, "%d chained effects", 1000, func(w *world, effects int) string {
		w.write("effects.lex", manyEffects)
		return fmt.Sprint("run effects.lex main ", effects)
	})
}

const manyEffects = `import "std.io" as io
import "std.list" as list

fn main(n :: Int) -> [io] Int {
  list.fold(list.range(0, n), 0, fn (done :: Int, i :: Int) -> [io] Int {
    match io.read("/dev/null") { Ok(_) => done + 1, Err(_) => done }
  })
}
`
