package main

import (
	"os"
	"path/filepath"
	"time"
)

func (b *bench) history() {
	tree := b.linux()
	b.historyOfNothing(tree)
	b.historyOfMuch(tree)
	b.historyUnheard(tree)
}

// opening times the first command, from the start of the process.
func (b *bench) opening(tree string, flags ...string) func() time.Duration {
	return func() time.Duration {
		var c *client
		defer func() { c.close() }()
		return timed(func() {
			c = b.ours(tree, flags...)
			c.call("bash", object{"command": "true"}, `exit code 0.]"`)
		})
	}
}

// withoutState runs do with no history of earlier rounds.
func (b *bench) withoutState(do func() time.Duration) func() time.Duration {
	return func() time.Duration {
		check(os.RemoveAll(filepath.Join(b.scratch, "state")))
		return do()
	}
}

func (b *bench) historyOfNothing(tree string) {
	f := race(9, b.withoutState(b.opening(tree)))
	b.row("Start, to the first command's reply", f[0], figure{500, "ms"}, "limit", 1)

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
	command := object{"command": "true"}
	f = race(1000, with.calling("bash", command, "exit code 0"), without.calling("bash", command, "exit code 0"))
	added := figure{f[0].value - f[1].value, "ms"}
	b.row("What history adds to a command that changes nothing", added, figure{0.2, "ms"}, "limit", 1)
	b.row("Peak memory", with.peak(), without.peak(), "`--no-history`", 0)
}

func (b *bench) historyOfMuch(tree string) {
	root := filepath.Join(b.scratch, "much")
	check(os.Mkdir(root, 0o755))
	sh(tree, `find arch -type f | sort | head -n 15000 | tar cf "$1/files.tar" -T -
		printf '.cache\nbin\n' > "$1/.gitignore"`, root)
	running := func(script string, flags ...string) func() time.Duration {
		return b.withoutState(func() time.Duration {
			c := b.ours(root, flags...)
			defer c.close()
			c.call("bash", object{"command": "true"}, "exit code 0")
			return c.call("bash", object{"command": script + " && echo finished", "timeout_secs": 300}, "finished")
		})
	}
	const unpack, remove = "tar xf files.tar", "rm -rf arch"
	unpacking := func(flags ...string) func() time.Duration {
		return b.withoutState(func() time.Duration {
			c := b.ours(root, flags...)
			defer c.close()
			c.call("bash", object{"command": "true"}, "exit code 0")
			took := c.call("bash", object{"command": unpack}, "Changed: add")
			return took + c.call("bash", object{"command": remove}, "Changed: delete")
		})
	}
	sh(root, "git init -q") // in landlock mode, the supervisor then makes each write itself
	f := race(5, unpacking(), unpacking("--sandbox", "landlock"), timing(func() { sh(root, unpack+"; "+remove) }))
	b.row("Unpack 15,000 files, then delete them", f[0], f[2], "bare", 4)
	b.row("The same in `landlock` mode", f[1], f[2], "bare", 4)

	// The compiler's cache lies in the workspace, so that all its writes are recorded.
	const build = `GOCACHE="$PWD/.cache" GOFLAGS= go build -o bin/ cmd/gofmt`
	clean := func(do func() time.Duration) func() time.Duration {
		return func() time.Duration {
			sh(root, "rm -rf .cache bin")
			return do()
		}
	}
	f = race(3, clean(running(build)), clean(running(build, "--no-history")))
	b.row("A cold `go build` of gofmt", f[0], f[1], "`--no-history`", 1.05)
}

// historyUnheard measures the copies that are made where there is no supervisor.
func (b *bench) historyUnheard(tree string) {
	gitDir := filepath.Join(b.scratch, "git")
	git := func(args string) { sh(tree, `git --git-dir="$1" --work-tree=. `+args, gitDir) }
	opening := b.opening(tree, "--sandbox", "off")
	f := race(1, b.withoutState(opening), func() time.Duration {
		check(os.RemoveAll(gitDir))
		git("init -q")
		return timed(func() { git("add -A") })
	})
	b.row("With `--sandbox off`: the first copy", f[0], f[1], "`git add -A`", 1)
	git("-c user.name=bench -c user.email=bench@example.com -c gc.auto=0 -c maintenance.auto=false commit -qm all")
	sh(".", "sync")
	f = race(9, opening, timing(func() { git("status --porcelain") }))
	b.row("With `--sandbox off`: reopening, to the first command's reply", f[0], f[1], "`git status`", 2)
}
