package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

func decode(reply []byte, v any) { check(json.Unmarshal(reply, v)) }

// tenfold times work at a size and at ten times that size.
func (b *bench) tenfold(work string, rounds, size int, prepare func(size int) func() time.Duration) {
	f := race(rounds, prepare(10*size), prepare(size))
	b.row(work, f[0], f[1], "a tenth", 12)
}

func (b *bench) edits() {
	root := b.workspace(1, 0)
	c := b.start(b.binary, "run", "-w", root)
	// The snippet comes last, after lines that are all different or all the same.
	const snippet = "\tif it’s(ready) { \r\n\t\tgo()\r\n\t}\r\n"
	bodies := map[string]func(int) string{
		"varied":    func(lines int) string { return strings.ReplaceAll(source(lines), "\n", "\r\n") },
		"identical": func(lines int) string { return strings.Repeat("\t\tgo()\r\n", 6*lines) },
	}
	for _, kind := range []string{"varied", "identical"} {
		for _, rung := range [][2]string{
			{"exact", snippet},
			{"line_endings", "\tif it’s(ready) { \n\t\tgo()\n\t}"},
			{"trailing_whitespace", "\tif it’s(ready) {\n\t\tgo()\n\t}"},
			{"indentation", "if it’s(ready) {\n\tgo()\n}"},
			{"typography", "if it's(ready) {\n\tgo()\n}"},
			{"The closest lines", "\t\tgo()\n\t\tgo()\n\t\tstop()"},
		} {
			work := fmt.Sprintf("%s, 10 MB of %s lines", strings.ToLower(rung[0]), kind)
			b.tenfold(work, 5, 20_000, func(lines int) func() time.Duration {
				name := fmt.Sprint(kind, lines)
				check(os.WriteFile(filepath.Join(root, name), []byte(bodies[kind](lines)+snippet), 0o644))
				return func() time.Duration {
					edit := object{"path": name, "old_str": rung[1], "new_str": "done()", "dry_run": true}
					reply, took := c.exchange(object{"name": "edit_file", "arguments": edit})
					expect(strings.Contains(string(reply), rung[0]), "not %s: %.600s", rung[0], reply)
					return took
				}
			})
		}
	}
	c.close()

	text := source(1_000_000)[:50<<20]
	check(os.WriteFile(filepath.Join(root, "a.go"), []byte(text), 0o644))
	c = b.ours(root)
	defer c.close()
	editing(c, "edit_file", "a.go", "old_str", "new_str")()
	b.row("Peak memory of an edit to a 50 MiB file", c.peak(), figure{50, "MiB"}, "the file", 4)
}

func (b *bench) scale() {
	var clients []*client
	open := func(lines, files int) *client {
		clients = append(clients, b.ours(b.workspace(lines, files)))
		return clients[len(clients)-1]
	}
	b.tenfold("Read 20,000 lines", 50, 2000, func(n int) func() time.Duration {
		return open(n, 0).calling("read_file", object{"path": "a.go"}, "value1")
	})
	b.tenfold("One edit to 20,000 lines", 50, 2000, func(n int) func() time.Duration {
		return editing(open(n, 0), "edit_file", "a.go", "old_str", "new_str")
	})
	b.tenfold("List 20,000 files", 20, 2000, func(n int) func() time.Duration {
		return open(1, n).calling("list_files", object{"path": "many", "limit": n}, "file1")
	})
	b.tenfold("A command that prints 1,000,000 lines", 10, 100_000, func(n int) func() time.Duration {
		return open(1, 0).calling("bash", object{"command": fmt.Sprint("seq ", n)}, fmt.Sprint(n))
	})
	b.tenfold("A command that changes 2,000 files", 10, 200, func(n int) func() time.Duration {
		return open(1, n).calling("bash", object{"command": `for f in many/*; do echo $RANDOM >>$f; done`}, "Changed")
	})
	b.tenfold("1,000 edits in one call", 10, 100, func(n int) func() time.Duration {
		var edits []object
		for i := range n {
			edits = append(edits, object{
				"old_str": fmt.Sprintf("value%d :=", i),
				"new_str": fmt.Sprintf("other%d :=", i),
			})
		}
		return open(2000, 0).calling("edit_file", object{"path": "a.go", "edits": edits, "dry_run": true}, "Dry run")
	})
	b.tenfold("10,000 calls in one run", 3, 1000, func(n int) func() time.Duration {
		root := b.workspace(200, 0)
		return timing(func() {
			const script = `yes '{"name":"read_file","arguments":{"path":"a.go"}}' | head -n "$2" | "$1" run -w . | wc -l`
			out := sh(root, script, b.binary, fmt.Sprint(n))
			expect(strings.TrimSpace(out) == fmt.Sprint(n), "%s outcomes", out)
		})
	})
	for _, c := range clients {
		c.close()
	}
}
