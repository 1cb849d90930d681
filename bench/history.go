package main

import (
	"os"
	"path/filepath"
	"time"
)

func (b *bench) history() {
	tree := b.linux()
	gitDir := filepath.Join(b.scratch, "git")
	git := func(args string) { sh(tree, `git --git-dir="$1" --work-tree=. `+args, gitDir) }
	command := object{"command": "true"}
	// The first command, from the start of the process.
	opening := func() time.Duration {
		var c *client
		defer func() { c.close() }()
		return timed(func() {
			c = b.ours(tree)
			c.call("bash", command, `exit code 0.]"`)
		})
	}
	f := race(1, func() time.Duration {
		check(os.RemoveAll(filepath.Join(b.scratch, "state")))
		return opening()
	}, func() time.Duration {
		check(os.RemoveAll(gitDir))
		git("init -q")
		return timed(func() { git("add -A") })
	})
	b.row("The first baseline", f[0], f[1], "`git add -A`", 1)
	git("-c user.name=bench -c user.email=bench@example.com -c gc.auto=0 -c maintenance.auto=false commit -qm all")
	sh(".", "sync")
	f = race(9, opening, timing(func() { git("status --porcelain") }))
	b.row("Reopening, to the first command's reply", f[0], f[1], "`git status`", 2)

	reading := func(flags ...string) func() time.Duration {
		return timing(func() {
			c := b.ours(tree, flags...)
			c.call("read_file", object{"path": "README"}, "Linux")
			c.close()
		})
	}
	f = race(21, reading(), reading("--no-history"))
	b.row("Start, read a file, exit", f[0], f[1], "`--no-history`", 0)

	with := b.ours(tree)
	without := b.ours(tree, "--no-history")
	defer with.close()
	defer without.close()
	f = race(300, with.calling("bash", command, "exit code 0"), without.calling("bash", command, "exit code 0"))
	added := figure{f[0].value - f[1].value, "ms"}
	b.row("What history adds to a command that changes nothing", added, figure{1, "ms"}, "limit", 1)
	b.row("Peak memory", with.peak(), without.peak(), "`--no-history`", 0)
}
