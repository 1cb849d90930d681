package main

import (
	"context"
	"path/filepath"

	"example.com/loomtools/sandbox"
)

func (b *bench) shell() {
	root := b.workspace(1, 1)
	config := sandbox.Config{Root: root, StateDir: filepath.Join(b.scratch, "state")}
	run := func(box *sandbox.Sandbox) {
		command := sandbox.Command{Args: []string{"bash", "-c", "true"}}
		code, _ := must(box.Start(context.Background(), command)).Wait()
		expect(code == 0, "true exited with %d", code)
	}
	box := must(sandbox.New(config))
	f := race(500, timing(func() { run(box) }), bareShell("true"))
	b.row("`true` through package sandbox", f[0], f[1], "bare", 1.5)
	check(box.Close())

	const script = `XDG_STATE_HOME=$2/state XDG_CONFIG_HOME=$2/config exec "$1" exec -- true`
	underExec := func() { sh(root, script, b.binary, b.scratch) }
	f = race(25, timing(underExec), timing(func() { sh(root, "exec env true") }))
	added := figure{f[0].value - f[1].value, f[0].unit}
	b.row("What `loomtools exec` adds to a program", added, figure{50, "ms"}, "limit", 1)

	c := b.ours(root)
	defer c.close()
	for _, flood := range []string{"yes | head -c 1G", "seq 200000000 | head -c 1G", "head -c 1G /dev/zero"} {
		f := race(3, c.calling("bash", object{"command": flood}, "content"), bareShell(flood+" | cat >/dev/null"))
		b.row("1 GiB from `"+escape(flood)+"`", f[0], f[1], "piped to cat", 2)
	}
	last := ""
	for range 32 {
		flood := object{"command": "seq 200000000 | head -c 100M", "background": true}
		reply, _ := c.request("tools/call", object{"name": "bash", "arguments": flood})
		last = between(string(reply), "Started job ", ".")
	}
	c.call("job", object{"action": "wait", "id": last, "timeout_secs": 300}, "exit code 0")
	b.row("Peak memory, also with 32 jobs printing", c.peak(), figure{80, "MiB"}, "limit", 1)
}
