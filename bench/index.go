package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

//go:embed fff-server.mjs
var fffServer []byte

// query is a search, or a listing if it has only a glob.
type query struct {
	pattern, glob string
	anyCase       bool
	atMost        float64 // of ripgrep's time; 0 for no target of its own
}

const rare = 0.01

var searches = []query{
	{pattern: "tcp_v4_connect", atMost: rare},
	{pattern: "ext4_es_insert_extent", atMost: rare},
	{pattern: "no_such_symbol_anywhere", atMost: rare},
	{pattern: "PM_RESUME"},
	{pattern: "PM_RESUME", anyCase: true},
	{pattern: "kmem_cache_alloc_node"},
	{pattern: "copy_from_user"},
	{pattern: "struct sched_entity"},
	{pattern: "Out of memory"},
	{pattern: "use-after-free", anyCase: true},
	{pattern: "FIXME"},
	{pattern: `\bjiffies\b`},
	{pattern: "[A-Z]+_SUSPEND"},
	{pattern: "ERR_SYS|PME_TURN_OFF|LINK_REQ_RST|CFG_BME_EVT"},
	{pattern: `^static int \w+_mmap\(`},
	{pattern: `mutex_(un)?lock\(&\w+->s_umount|down_read\(&\w+->s_umount`},
	{pattern: `EXPORT_SYMBOL.*vmalloc`},
	{pattern: `compatible = "ti,am\d+`, glob: "*.dts*"},
	// These two have nothing for an index to go by.
	{pattern: `\bbpf\b`},
	{pattern: `\d{4}-\d\d-\d\d`},
}

var globs = []query{
	{glob: "**/*.dts", atMost: 0.1},
	{glob: "drivers/**/*usb*.{c,h}", atMost: 0.1},
	{glob: "Kconfig.debug", atMost: 0.1},
}

func (q query) String() string {
	if q.pattern == "" {
		return "The glob `" + q.glob + "`"
	}
	text := "`" + escape(q.pattern) + "`"
	if q.anyCase {
		text += ", any case"
	}
	if q.glob != "" {
		text += " in `" + q.glob + "`"
	}
	return text
}

// ask returns how many matches there are. A search shows its first 100, as by default.
func (q query) ask(c *client) (total int, took time.Duration) {
	call := object{"name": "list_files", "arguments": object{"pattern": q.glob, "limit": 100_000}}
	if q.pattern != "" {
		call = object{"name": "grep", "arguments": object{"pattern": q.pattern, "glob": q.glob, "ignore_case": q.anyCase}}
	}
	reply, took := c.exchange(call)
	var f found
	decode(reply, &f)
	for _, file := range f.Result.Files {
		if !file.Symlink {
			total++
		}
	}
	return total + f.Result.Total, took
}

func (q query) askRipgrep(rg, tree string) (total int, took time.Duration) {
	args := []string{"--hidden", "--no-require-git", "--no-config"}
	if q.glob != "" {
		args = append(args, "-g", q.glob)
	}
	if q.anyCase {
		args = append(args, "-i")
	}
	if q.pattern == "" {
		args = append(args, "--files")
	} else {
		args = append(args, "--no-unicode", "-n", q.pattern) // RE2's \w and \b are ASCII
	}
	cmd := exec.Command(rg, append(args, ".")...)
	cmd.Dir = tree
	var out []byte
	took = timed(func() { out, _ = cmd.Output() }) // finding nothing is a failure to it
	return bytes.Count(out, []byte("\n")), took
}

func (q query) askFFF(c *client) (total int, took time.Duration) {
	pattern, mode := q.pattern, "plain"
	if q.anyCase {
		pattern = "(?i)" + pattern
	}
	if regexp.QuoteMeta(pattern) != pattern {
		mode = "regex"
	}
	switch {
	case q.pattern == "":
		pattern, mode = q.glob, "glob"
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
	case q.glob != "":
		pattern = "**/" + q.glob + " " + pattern
	}
	reply, _ := c.exchange(object{"pattern": pattern, "mode": mode})
	var answer struct {
		Ms    float64
		Total int
	}
	decode(reply, &answer)
	return answer.Total, time.Duration(answer.Ms * float64(time.Millisecond))
}

func (b *bench) searchedTwice(tree string) *client {
	c := b.start(b.binary, "run", "-w", tree)
	query{pattern: "the first search"}.ask(c)
	query{pattern: "the second search"}.ask(c)
	return c
}

// indexed starts a process, and returns it once it has built its index.
func (b *bench) indexed(tree string) (c *client, building time.Duration) {
	c = b.searchedTwice(tree)
	return c, c.busyFor()
}

// busyFor waits until the process has gone quiet, and returns how long it worked.
func (c *client) busyFor() time.Duration {
	const step, quiet = 5 * time.Millisecond, 300 * time.Millisecond
	start := time.Now()
	lastBusy := start
	for used := c.cpuTime(); time.Since(lastBusy) < quiet; {
		time.Sleep(step)
		before := used
		used = c.cpuTime()
		if used-before > step/5 {
			lastBusy = time.Now()
		}
	}
	return lastBusy.Sub(start)
}

func (c *client) cpuTime() (total time.Duration) {
	for _, file := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", c.cmd.Process.Pid))) {
		text, _ := os.ReadFile(file) // the thread may have gone
		first, _, _ := strings.Cut(string(text), " ")
		total += time.Duration(must(strconv.ParseInt(cmp.Or(first, "0"), 10, 64)))
	}
	return total
}

// timings are one query's, by round.
type timings struct {
	ours, scan, ripgrep []time.Duration
	total               int
}

// index asks each query once of each of several processes, so that none has been
// asked before.
func (b *bench) index() {
	const rounds = 3
	tree := b.linux()
	rg := b.ripgrep()
	queries := slices.Concat(searches, globs)
	times := make([]timings, len(queries))
	var builds []time.Duration
	var peak figure
	scanner := b.start(b.binary, "run", "-w", tree, "--no-index")
	defer scanner.close()
	for range rounds {
		c, building := b.indexed(tree)
		builds = append(builds, building)
		for i, q := range queries {
			t := &times[i]
			theirs, took := q.askRipgrep(rg, tree)
			t.ripgrep = append(t.ripgrep, took)
			scanned, took := q.ask(scanner)
			t.scan = append(t.scan, took)
			t.total, took = q.ask(c)
			t.ours = append(t.ours, took)
			c.busyFor() // it may go on to check the stamps, which must not slow the peers
			expect(t.total == theirs && scanned == theirs, "%v: %d, scanned %d, ripgrep %d", q, t.total, scanned, theirs)
		}
		peak = figure{max(peak.value, c.peak().value), "MiB"}
		c.close()
	}

	var ratios []float64
	slowest := times[0]
	for i, q := range queries {
		t := times[i]
		b.row(fmt.Sprintf("%v, %d matches", q, t.total), median(t.ours), median(t.ripgrep), "ripgrep", q.atMost)
		if q.pattern != "" {
			ratios = append(ratios, median(t.ours).value/median(t.ripgrep).value)
		}
		if median(t.ours).value/median(t.scan).value > median(slowest.ours).value/median(slowest.scan).value {
			slowest = t
		}
	}
	b.row("The median of the searches' ratios", figure{middle(ratios), "×"}, figure{1, "×"}, "ripgrep", 0.05)
	b.row("The query that gains least", median(slowest.ours), median(slowest.scan), "`--no-index`", 1.1)
	b.row("Building the index", median(builds), median(times[0].ripgrep), "one ripgrep search", 10)
	b.row("Peak memory", peak, figure{200, "MiB"}, "limit", 1)
	b.whileBuilding(tree, scanner)
	b.besideFFF(tree, queries, times, median(builds), peak)
	b.indexTenTimes(tree)
}

// whileBuilding times the calls that come just after the second search.
func (b *bench) whileBuilding(tree string, scanner *client) {
	read := object{"name": "read_file", "arguments": object{"path": "README"}}
	var ours, scans, reads, idleReads []time.Duration
	for range 5 {
		_, took := searches[0].ask(scanner)
		scans = append(scans, took)
		c := b.searchedTwice(tree)
		_, took = searches[0].ask(c)
		ours = append(ours, took)
		for range 10 {
			time.Sleep(50 * time.Millisecond)
			_, took = c.exchange(read)
			reads = append(reads, took)
			_, took = scanner.exchange(read)
			idleReads = append(idleReads, took)
		}
		c.close()
	}
	b.row("A search while the index is being built", median(ours), median(scans), "`--no-index`", 1.1)
	b.row("Reading a file meanwhile", median(reads), median(idleReads), "`--no-index`", 0)
}

func middle(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (b *bench) besideFFF(tree string, queries []query, times []timings, building, peak figure) {
	dir := b.install("fff", "npm init -y; npm install --ignore-scripts @ff-labs/fff-node@0.11.0")
	server := filepath.Join(dir, "fff-server.mjs")
	check(os.WriteFile(server, fffServer, 0o644))
	var c *client
	theirBuilding := timed(func() {
		c = b.start("node", server, tree)
		must(c.out.ReadBytes('\n'))
	})
	defer c.close()
	var ours, theirs []float64
	differing := 0
	for i, q := range queries {
		total, took := q.askFFF(c)
		if total != times[i].total {
			differing++
		}
		if q.pattern == "" {
			b.row(q.String(), median(times[i].ours), median([]time.Duration{took}), "fff", 0)
			continue
		}
		ours = append(ours, median(times[i].ours).value)
		theirs = append(theirs, median([]time.Duration{took}).value)
	}
	name := fmt.Sprintf("fff, whose count differs from ripgrep's in %d of %d", differing, len(queries))
	b.row("The median search", figure{middle(ours), "ms"}, figure{middle(theirs), "ms"}, name, 0)
	b.row("Building the index", building, median([]time.Duration{theirBuilding}), "fff", 0)
	b.row("Peak memory", peak, c.peak(), "fff", 0)
}

// indexTenTimes uses copies of one subtree, so that only the number of files differs.
func (b *bench) indexTenTimes(tree string) {
	copies := filepath.Join(b.scratch, "copies")
	sh(b.scratch, `for n in 0 1 2 3 4 5 6 7 8 9; do mkdir -p "$2/$n"; cp -r "$1/fs" "$1/net" "$2/$n"; done; sync`, tree, copies)
	building := func(root string) func() time.Duration {
		return func() time.Duration {
			c, took := b.indexed(root)
			c.close()
			return took
		}
	}
	f := race(5, building(copies), building(filepath.Join(copies, "0")))
	b.row("Building for ten times the files", f[0], f[1], "a tenth", 12)
	check(os.RemoveAll(copies))
}
