// Command bench measures loomtools beside its peers, in one run, and prints
// tables of medians and ratios. It is for Linux.
//
//	go run ./bench              every suite
//	go run ./bench calls grep   some of them
//
// It installs what it compares with in -dir, using npm, apt-get and micromamba.
package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"
)

type suite struct {
	name, title string
	run         func(*bench)
}

var suites = []suite{
	{"calls", "Calls over MCP", (*bench).calls},
	{"shell", "Commands", (*bench).shell},
	{"grep", "Searching Linux 6.1", (*bench).grep},
	{"index", "Searching Linux 6.1 again", (*bench).index},
	{"history", "History on Linux 6.1", (*bench).history},
	{"edits", "Large edits", (*bench).edits},
	{"code", "Diagnostics", (*bench).code},
	{"documents", "Documents", (*bench).documents},
	{"scale", "Ten times the input", (*bench).scale},
	{"soak", "Long runs", (*bench).soak},
	{"remote", "A workspace over HTTP", (*bench).remote},
	{"serve", "The search proxy", (*bench).serve},
}

// bench is the state of one run.
type bench struct {
	dir, scratch, binary string
	missed               int
}

func main() {
	b := &bench{}
	flag.StringVar(&b.dir, "dir", filepath.Join(must(os.UserCacheDir()), "loomtools-bench"),
		"where peers and inputs are kept; it should be on a real disk")
	bare := flag.String("bare-server", "", "serve this reply and nothing else, as the proxy's peer")
	flag.Parse()
	if *bare != "" {
		serveBare(flag.Arg(0), *bare)
	}
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(suites, func(s suite) bool { return s.name == name }) {
			fmt.Fprintf(os.Stderr, "There is no suite %q.\n", name)
			os.Exit(2)
		}
	}
	b.run(flag.Args())
	if b.missed > 0 {
		fmt.Printf("\nTargets missed: %d\n", b.missed)
		os.Exit(1)
	}
}

func (b *bench) run(names []string) {
	b.dir = must(filepath.Abs(b.dir))
	check(os.MkdirAll(b.dir, 0o755))
	b.scratch = must(os.MkdirTemp(b.dir, "run"))
	defer os.RemoveAll(b.scratch)
	b.binary = filepath.Join(b.dir, "loomtools")
	sh(".", `CGO_ENABLED=0 go build -trimpath -ldflags=-s -o "$1" example.com/loomtools/cmd/loomtools`, b.binary)
	for _, s := range suites {
		if len(names) == 0 || slices.Contains(names, s.name) {
			sh(".", "sync")
			fmt.Printf("\n### %s\n\n| Work | Ours | Beside | Ratio | Target |\n|---|---|---|---|---|\n", s.title)
			s.run(b)
		}
	}
}

// figure is a measurement and its unit.
type figure struct {
	value float64
	unit  string
}

func (f figure) String() string {
	if f.value >= 100 {
		return fmt.Sprintf("%.0f %s", f.value, f.unit)
	}
	return fmt.Sprintf("%.3g %s", f.value, f.unit)
}

// row prints ours beside another figure. A target of 0 is none.
func (b *bench) row(work string, ours, other figure, otherName string, atMost float64) {
	ratio := ours.value / other.value
	target := ""
	if atMost > 0 {
		target = fmt.Sprintf("≤ %g", atMost)
	}
	if atMost > 0 && ratio > atMost {
		target += " **missed**"
		b.missed++
	}
	decimals := 2
	if ratio < 0.1 {
		decimals = 3
	}
	fmt.Printf("| %s | %v | %v (%s) | %.*f | %s |\n", work, ours, other, otherName, decimals, ratio, target)
}

func timed(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

func median(samples []time.Duration) figure {
	slices.Sort(samples)
	return figure{float64(samples[len(samples)/2]) / float64(time.Millisecond), "ms"}
}

// race runs the contenders in turn, so that a slow moment of the machine falls on
// all alike, and returns their medians. The first round only warms up. Each round has
// its own order, since whoever follows a heavy contender finds the caches cold.
func race(rounds int, contenders ...func() time.Duration) []figure {
	samples := make([][]time.Duration, len(contenders))
	random := rand.New(rand.NewPCG(1, 1))
	for round := range rounds + 1 {
		for _, i := range random.Perm(len(contenders)) {
			if took := contenders[i](); round > 0 {
				samples[i] = append(samples[i], took)
			}
		}
	}
	medians := make([]figure, len(contenders))
	for i := range samples {
		medians[i] = median(samples[i])
	}
	return medians
}

func timing(do func()) func() time.Duration { return func() time.Duration { return timed(do) } }

// A benchmark that goes wrong has no figure to give, so errors end it.

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func expect(holds bool, format string, args ...any) {
	if !holds {
		panic(fmt.Sprintf(format, args...))
	}
}
