package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit/cutter"
	"example.com/loomtools/remote"
	"example.com/loomtools/tool"
)

func (b *bench) remote() {
	root := must(os.MkdirTemp(b.scratch, "remote"))
	lines := strings.Repeat("a line of about the usual length in a program\n", 200)
	check(os.WriteFile(filepath.Join(root, "a.txt"), []byte(lines), 0o644))
	state := filepath.Join(b.scratch, "state")
	address := freeAddress()
	server := exec.Command(b.binary, "serve", "-w", root, "--listen", address)
	server.Env = append(os.Environ(), "LOOM_SERVER_TOKEN=bench", "XDG_STATE_HOME="+state, "XDG_CONFIG_HOME="+state)
	check(server.Start())
	defer server.Wait()                       //nolint:errcheck // the run is over
	defer server.Process.Signal(os.Interrupt) //nolint:errcheck // the run is over

	local := must(loomtools.Open(root, &loomtools.Options{StateDir: filepath.Join(state, "local")}))
	defer local.Close()
	far := dial(address)
	defer far.Close()
	compare := func(work, name string, arguments object) {
		const targetMS = 0.5
		f := race(1000, executing(far, name, arguments), executing(local, name, arguments))
		added := figure{f[0].value - f[1].value, "ms"}
		b.row(work+", over loopback", f[0], f[1], "in the same process", 0)
		b.row("The time that this adds", added, figure{targetMS, "ms"}, "the target", 1)
	}
	compare("Read a 200-line file", "read_file", object{"path": "a.txt"})
	compare("`true`", "bash", object{"command": "true"})
	b.cutAtRandom(address, root)
}

func dial(address string) (client *remote.Client) {
	var err error
	for range 100 {
		client, err = remote.Dial(context.Background(), "http://"+address, &remote.Options{Token: "bench"})
		if err == nil {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return must(client, err)
}

func execute(tools remote.Tools, name string, arguments object) string {
	outcome := tools.Execute(context.Background(), tool.Call{Name: name, Arguments: must(json.Marshal(arguments))})
	expect(outcome.OK(), "%s: %s", name, outcome.Text)
	return outcome.Text
}

func executing(tools remote.Tools, name string, arguments object) func() time.Duration {
	return timing(func() { execute(tools, name, arguments) })
}

// cutAtRandom appends numbered lines to a file while its connections are broken.
func (b *bench) cutAtRandom(address, root string) {
	const cuts = 100
	relay := must(cutter.New(address))
	defer relay.Close()
	far := dial(relay.Address())
	defer far.Close()
	execute(far, "bash", object{"command": "sleep 300", "background": true})
	cutting, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		for made := 0; made < cuts; made += relay.Cut() {
			time.Sleep(rand.N(20 * time.Millisecond))
		}
	}()
	var want strings.Builder
	edits := 0
	for ; cutting.Err() == nil; edits++ {
		line := fmt.Sprintln(edits)
		want.WriteString(line)
		execute(far, "edit_file", object{"path": "log", "old_str": "", "new_str": line})
	}
	written := string(must(os.ReadFile(filepath.Join(root, "log"))))
	expect(written == want.String(), "an edit was lost or repeated")
	expect(strings.Contains(execute(far, "job", object{"action": "list"}), "running"), "the job was lost")
	made := figure{float64(strings.Count(written, "\n")), "made"}
	b.row("Edits while 100 connections are cut, with a job running", made, figure{float64(edits), "sent"}, "once each", 1)
}
