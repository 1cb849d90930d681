package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

func escape(cell string) string { return strings.ReplaceAll(cell, "|", `\|`) }

func between(text, before, after string) string {
	_, text, _ = strings.Cut(text, before)
	text, _, _ = strings.Cut(text, after)
	return text
}

type found struct {
	Result struct {
		Matches, Files []struct {
			Path        string
			Line, Count int
			// ripgrep lists no symlinks.
			Symlink bool `json:"is_symlink"`
		}
		Total int
	}
}

// grep times whole processes on both sides.
func (b *bench) grep() {
	tree := b.linux()
	rg := b.ripgrep()
	var peak figure
	compare := func(work string, rounds int, atMost float64, tool string, arguments object, rgArgs ...string) {
		var ours found
		var theirs []byte
		arguments["limit"] = 100_000
		f := race(rounds, func() time.Duration {
			var reply []byte
			took := timed(func() {
				c := b.start(b.binary, "run", "-w", tree)
				reply, _ = c.exchange(object{"name": tool, "arguments": arguments})
				if atMost > 0 && c.peak().value > peak.value {
					peak = c.peak()
				}
				c.close()
			})
			decode(reply, &ours)
			return took
		}, timing(func() {
			likeOurs := []string{"--hidden", "--no-require-git", "--no-config"}
			cmd := exec.Command(rg, slices.Concat(likeOurs, rgArgs, []string{"."})...)
			cmd.Dir = tree
			theirs = must(cmd.Output())
		}))
		var got, want []string
		for _, m := range ours.Result.Matches {
			got = append(got, fmt.Sprintf("./%s:%d", m.Path, m.Line))
		}
		for _, file := range ours.Result.Files {
			if file.Count > 0 {
				got = append(got, fmt.Sprintf("./%s:%d", file.Path, file.Count))
			} else if !file.Symlink {
				got = append(got, "./"+file.Path)
			}
		}
		for line := range strings.Lines(string(theirs)) {
			fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
			want = append(want, strings.Join(fields[:min(2, len(fields))], ":"))
		}
		slices.Sort(got)
		slices.Sort(want)
		agree := len(got) > 0 && slices.Equal(got, want)
		expect(agree, "%s: %d matches, and ripgrep has %d or others", work, len(got), len(want))
		b.row(fmt.Sprintf("%s, %d matches", escape(work), len(got)), f[0], f[1], "ripgrep", atMost)
	}
	for _, pattern := range []string{"PM_RESUME", "[A-Z]+_SUSPEND", "ERR_SYS|PME_TURN_OFF|LINK_REQ_RST|CFG_BME_EVT"} {
		compare("`"+pattern+"`", 9, 1.1, "grep", object{"pattern": pattern}, "-n", pattern)
	}
	compare("`PM_RESUME`, any case", 9, 1.1, "grep", object{"pattern": "PM_RESUME", "ignore_case": true},
		"-ni", "PM_RESUME")
	compare("The glob `**/*.dts`", 9, 1.1, "list_files", object{"pattern": "**/*.dts"}, "--files", "-g", "**/*.dts")
	// RE2's \w and \s are ASCII, so ripgrep's are made so too.
	const noLiteral = `\w{5}\s+\w{5}\s+\w{5}`
	compare("`"+noLiteral+"`, counted by file", 3, 0, "grep", object{"pattern": noLiteral, "mode": "files"},
		"-c", "--no-unicode", noLiteral)
	b.row("Peak memory", peak, figure{100, "MiB"}, "limit", 1)

	// Copies of one subtree, so that only the number of files differs.
	copies := filepath.Join(b.scratch, "copies")
	check(os.Mkdir(copies, 0o755))
	sh(copies, `for n in 0 1 2 3 4 5 6 7 8 9; do cp -al "$1/drivers/net" $n; done`, tree)
	c := b.ours(copies, "--no-index")
	defer c.close()
	f := race(9,
		c.calling("grep", object{"pattern": "PM_RESUME"}, ""),
		c.calling("grep", object{"pattern": "PM_RESUME", "path": "0"}, ""))
	b.row("Ten times the files", f[0], f[1], "a tenth", 12)
	check(os.RemoveAll(copies))
}
