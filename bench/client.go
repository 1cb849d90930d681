package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

type object = map[string]any

// client drives a process that takes and gives a line of JSON at a time.
type client struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
	id  int
}

func (b *bench) start(args ...string) *client {
	c := &client{cmd: exec.Command(args[0], args[1:]...)}
	c.cmd.Env = append(os.Environ(),
		"XDG_STATE_HOME="+filepath.Join(b.scratch, "state"),
		"XDG_CONFIG_HOME="+filepath.Join(b.scratch, "config"))
	c.in = must(c.cmd.StdinPipe())
	c.out = bufio.NewReaderSize(must(c.cmd.StdoutPipe()), 1<<20)
	check(c.cmd.Start())
	return c
}

// exchange times a line and its answer. Encoding and decoding are not counted.
func (c *client) exchange(message object) (reply []byte, took time.Duration) {
	line := append(must(json.Marshal(message)), '\n')
	took = timed(func() {
		must(c.in.Write(line))
		reply = must(c.out.ReadBytes('\n'))
	})
	return reply, took
}

func (c *client) request(method string, params object) ([]byte, time.Duration) {
	c.id++
	reply, took := c.exchange(object{"jsonrpc": "2.0", "id": c.id, "method": method, "params": params})
	succeeded := bytes.Contains(reply, []byte(`"result":`)) && !bytes.Contains(reply, []byte(`"isError":true`))
	expect(succeeded, "%v: %.500s", params, reply)
	return reply, took
}

// startMCP returns a server that has answered initialize.
func (b *bench) startMCP(args ...string) *client {
	c := b.start(args...)
	c.request("initialize", object{
		"protocolVersion": "2025-06-18",
		"capabilities":    object{},
		"clientInfo":      object{"name": "bench", "version": "1"},
	})
	must(io.WriteString(c.in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n"))
	return c
}

func (b *bench) ours(root string, flags ...string) *client {
	return b.startMCP(append([]string{b.binary, "mcp", "-w", root}, flags...)...)
}

// call times a tool call over MCP, whose reply must hold want.
func (c *client) call(name string, arguments object, want string) time.Duration {
	reply, took := c.request("tools/call", object{"name": name, "arguments": arguments})
	expect(bytes.Contains(reply, []byte(want)), "%s gave no %q: %.500s", name, want, reply)
	return took
}

func (c *client) calling(name string, arguments object, want string) func() time.Duration {
	return func() time.Duration { return c.call(name, arguments, want) }
}

func (c *client) close() {
	c.in.Close()
	check(c.cmd.Wait())
}

func procField(pid int, file, field string) float64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)) // the process may have gone
	_, rest, found := strings.Cut(string(text), "\n"+field+":")
	if !found {
		return 0
	}
	return must(strconv.ParseFloat(strings.Fields(rest)[0], 64))
}

func mebibytes(pid int, field string) figure {
	return figure{procField(pid, "status", field) / 1024, "MiB"}
}

func (c *client) peak() figure { return mebibytes(c.cmd.Process.Pid, "VmHWM") }

// family returns the process and its descendants.
func (c *client) family() []int {
	parents := make(map[int][]int)
	for _, entry := range must(os.ReadDir("/proc")) {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			parent := int(procField(pid, "status", "PPid"))
			parents[parent] = append(parents[parent], pid)
		}
	}
	family := []int{c.cmd.Process.Pid}
	for i := 0; i < len(family); i++ {
		family = append(family, parents[family[i]]...)
	}
	return family
}

// together adds up the family's memory, counting the shared executable once.
func (c *client) together() figure {
	total := c.peak()
	for _, helper := range c.family()[1:] {
		total.value += mebibytes(helper, "RssAnon").value
	}
	return total
}

// private adds up the memory of the family that is not mapped from files.
func (c *client) private() figure {
	total := figure{unit: "MiB"}
	for _, pid := range c.family() {
		total.value += mebibytes(pid, "RssAnon").value
	}
	return total
}
