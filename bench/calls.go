package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

func source(lines int) string {
	var text strings.Builder
	for n := range lines {
		fmt.Fprintf(&text, "\tvalue%d := compute(%d, \"some text\") // a remark\n", n, n)
	}
	return text.String()
}

// workspace makes a git repository with a Go file of some lines and a directory of some files.
func (b *bench) workspace(lines, files int) string {
	root := must(os.MkdirTemp(b.scratch, "ws"))
	check(os.WriteFile(filepath.Join(root, "a.go"), []byte("package a\n\nfunc f() {\n"+source(lines)+"}\n"), 0o644))
	check(os.Mkdir(filepath.Join(root, "many"), 0o755))
	for n := range files {
		name := filepath.Join(root, "many", fmt.Sprintf("file%d.txt", n))
		check(os.WriteFile(name, fmt.Appendf(nil, "text %d\n", n), 0o644))
	}
	sh(root, "git init -q")
	return root
}

// editing returns a contender that changes one line to something new each time.
func editing(c *client, name, path, oldKey, newKey string) func() time.Duration {
	n := 100
	return func() time.Duration {
		n++
		const line = "value100 := compute(%d,"
		edit := object{oldKey: fmt.Sprintf(line, n-1), newKey: fmt.Sprintf(line, n)}
		return c.call(name, object{"path": path, "edits": []object{edit}}, "")
	}
}

func bareShell(script string) func() time.Duration {
	bash := must(exec.LookPath("bash"))
	return timing(func() { check(exec.Command(bash, "-c", script).Run()) })
}

func (b *bench) calls() {
	filesystem, pi := b.peers()
	roots := []string{b.workspace(200, 200), b.workspace(200, 200), b.workspace(200, 200)}
	commands := [][]string{{b.binary, "mcp", "-w", roots[0]}, append(filesystem, roots[1]), append(pi, roots[2])}
	beside := func(work string, f []figure, atMost float64) {
		name, best := "filesystem", f[1]
		if f[2].value < best.value {
			name, best = "pi", f[2]
		}
		b.row(work, f[0], best, name, atMost)
	}
	starting := func(command []string) func() time.Duration {
		return func() time.Duration {
			var c *client
			defer func() { c.close() }()
			return timed(func() { c = b.startMCP(command...) })
		}
	}
	f := race(9, starting(commands[0]), starting(commands[1]), starting(commands[2]))
	beside("Start, to the reply to `initialize`", f, 0.05)

	firstCommand := func(command []string) func() time.Duration {
		return func() time.Duration {
			c := b.startMCP(command...)
			defer c.close()
			return c.call("bash", object{"command": "echo first"}, "first")
		}
	}
	f = race(15, firstCommand(commands[0]), firstCommand(commands[2]))
	b.row("The first command (ours sets the sandbox up)", f[0], f[1], "pi, which has no sandbox", 0)

	const rounds = 300
	ours := b.startMCP(commands[0]...)
	fs := b.startMCP(commands[1]...)
	p := b.startMCP(commands[2]...)
	file := filepath.Join(roots[1], "a.go")
	many := filepath.Join(roots[1], "many")

	f = race(rounds,
		ours.calling("read_file", object{"path": "a.go"}, "value199"),
		fs.calling("read_text_file", object{"path": file}, "value199"),
		p.calling("read", object{"path": "a.go"}, "value199"))
	beside("Read a 200-line file", f, 0.7)

	f = race(rounds,
		ours.calling("list_files", object{"path": "many"}, "file199"),
		fs.calling("list_directory_with_sizes", object{"path": many}, "file199"))
	b.row("List 200 files with their sizes", f[0], f[1], "filesystem", 0.5)

	f = race(rounds,
		editing(ours, "edit_file", "a.go", "old_str", "new_str"),
		editing(fs, "edit_file", file, "oldText", "newText"),
		editing(p, "edit", "a.go", "oldText", "newText"))
	beside("One edit (ours synced and recorded)", f, 1)

	f = race(rounds,
		ours.calling("bash", object{"command": "true"}, "exit code 0"),
		bareShell("true"),
		p.calling("bash", object{"command": "true"}, ""))
	b.row("`true` (ours confined and tracked)", f[0], f[1], "bare `bash -c true`", 1.5)
	b.row("`true` (ours confined and tracked)", f[0], f[2], "pi", 0)
	beside("Peak memory after those calls, with the sandbox's helpers", []figure{ours.together(), fs.peak(), p.peak()}, 0.3)
	beside("The part of it that no other process shares", []figure{ours.private(), fs.private(), p.private()}, 0)
	for _, c := range []*client{ours, fs, p} {
		c.close()
	}
}
