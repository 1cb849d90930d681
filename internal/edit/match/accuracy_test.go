package match

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/loomtools/internal/base/fault"
)

// trial is an edit to a file, and the file that its author means to get.
type trial struct {
	text, want string
	old, new   []string
	// refusal, if set, holds what the error must say, since the edit must not apply.
	refusal []string
}

func sources(t *testing.T) (files []string) {
	root := os.Getenv("GOROOT")
	if out, err := exec.Command("go", "env", "GOROOT").Output(); err == nil {
		root = strings.TrimSpace(string(out))
	}
	for _, pattern := range []string{"net/http/*.go", "go/*/*.go", "encoding/*/*.go", "runtime/cgo/*.c", "runtime/*.py", "math/big/*.s", "*.bash"} {
		names, _ := filepath.Glob(filepath.Join(root, "src", pattern))
		for _, name := range names {
			if data, err := os.ReadFile(name); err == nil && len(data) > 2000 && len(data) < 30_000 && !slices.Contains(data, '\r') {
				files = append(files, string(data))
			}
		}
	}
	if len(files) == 0 {
		t.Skip("the sources of Go's library are not installed")
	}
	return files
}

// draw picks a few lines, and changes, adds or removes one of them.
func draw(r *rand.Rand, text string) (c trial, ok bool) {
	lines := strings.Split(text, "\n")
	from := r.IntN(len(lines) - 8)
	to := from + 2 + r.IntN(6)
	c = trial{text: text, old: lines[from:to]}
	c.new = slices.Clone(c.old)
	i := r.IntN(len(c.old))
	if isBlank(c.old[0]) || isBlank(c.old[len(c.old)-1]) || isBlank(c.old[i]) {
		return c, false
	}
	switch indent := indentOf(c.old[i]); r.IntN(4) {
	case 0:
		c.new[i] += " // changed"
	case 1:
		c.new = slices.Insert(c.new, i+1, indent+"added()")
	case 2:
		if strings.Contains(indent, " ") {
			return c, false
		}
		c.new = slices.Insert(c.new, i, indent+"if added {", indent+"\treturn", indent+"}")
	default:
		c.new = slices.Delete(c.new, i, i+1)
	}
	c.want = strings.Join(slices.Concat(lines[:from], c.new, lines[to:]), "\n")
	return c, true
}

func (c *trial) each(change func(string) string) {
	c.old, c.new = slices.Clone(c.old), slices.Clone(c.new)
	for _, lines := range [][]string{c.old, c.new} {
		for i := range lines {
			lines[i] = change(lines[i])
		}
	}
}

func (c *trial) oldStr() string { return strings.Join(c.old, "\n") }

func (c *trial) unique() bool {
	return strings.Index(c.text, c.oldStr()) == strings.LastIndex(c.text, c.oldStr())
}

// lineNumbers returns the line of each occurrence, overlapping ones too.
func (c *trial) lineNumbers() (lines []int) {
	old := c.oldStr()
	for at := range len(c.text) {
		if strings.HasPrefix(c.text[at:], old) {
			lines = append(lines, 1+strings.Count(c.text[:at], "\n"))
		}
	}
	return lines
}

// isRight reports whether an edit gave the file that was meant, or the refusal that is due.
func (c *trial) isRight(got string, err error) bool {
	if c.refusal == nil {
		return err == nil && got == c.want
	}
	unsaid := func(part string) bool { return !strings.Contains(fault.Text(err), part) }
	return fault.Is(err, fault.Invalid) && !slices.ContainsFunc(c.refusal, unsaid)
}

const occursTwice = "occurs twice"

// Each slip spoils a trial as models do, or reports that it does not apply to it.
var slips = []struct {
	name  string
	spoil func(*rand.Rand, *trial) bool
}{
	{"LF for CRLF", func(_ *rand.Rand, c *trial) bool {
		c.text, c.want = withEnding(c.text, "\r\n"), withEnding(c.want, "\r\n")
		return true
	}},
	{"spaces for tabs", func(r *rand.Rand, c *trial) bool {
		tab := strings.Repeat(" ", []int{2, 4, 4, 8}[r.IntN(4)])
		c.each(func(l string) string {
			rest := strings.TrimLeft(l, "\t")
			return strings.Repeat(tab, len(l)-len(rest)) + rest
		})
		return true
	}},
	{"dedented", func(_ *rand.Rand, c *trial) bool {
		common := indentOf(c.old[0])
		for _, l := range c.old {
			for l != "" && !strings.HasPrefix(l, common) {
				common = common[:len(common)-1]
			}
		}
		c.each(func(l string) string { return strings.TrimPrefix(l, common) })
		return true
	}},
	{"trailing space", func(r *rand.Rand, c *trial) bool {
		stray := c.old[r.IntN(len(c.old))]
		repeated := slices.Index(c.new, stray)
		c.old = slices.Clone(c.old)
		c.old[slices.Index(c.old, stray)] += " "
		if repeated >= 0 && slices.Index(c.old, stray) < 0 && r.IntN(2) == 0 {
			c.new[repeated] += " "
			return slices.Index(c.new, stray) < 0
		}
		return true
	}},
	{"invented line", func(r *rand.Rand, c *trial) bool {
		i := 1 + r.IntN(len(c.old)-1)
		c.old = slices.Insert(slices.Clone(c.old), i, indentOf(c.old[i])+"checkInvented(err)")
		c.refusal = []string{"old_str not found: ", "The closest lines:"}
		return true
	}},
	{occursTwice, func(_ *rand.Rand, c *trial) bool {
		places := c.lineNumbers()
		c.refusal = []string{fmt.Sprintf("old_str found %d times, use replace_all\nIt is at line", len(places)),
			fmt.Sprintf(" %d", places[0])}
		return true
	}},
}

func TestAccuracyOnRealSources(t *testing.T) {
	t.Parallel()
	const perSlip = 300
	files := sources(t)
	r := rand.New(rand.NewPCG(1, 2))
	total := 0
	for _, slip := range slips {
		right, refused, wrong := 0, 0, 0
		for right+refused+wrong < perSlip {
			c, ok := draw(r, files[r.IntN(len(files))])
			mustBeUnique := slip.name != occursTwice
			if !ok || c.unique() != mustBeUnique || !slip.spoil(r, &c) {
				continue
			}
			// What still stands in the file as it is sent has no slip to forgive.
			if mustBeUnique && strings.Contains(c.text, c.oldStr()) {
				continue
			}
			switch got, _, err := edit(c.text, Edit{Old: c.oldStr(), New: strings.Join(c.new, "\n")}); {
			case c.isRight(got, err):
				right++
			case c.refusal != nil && err != nil:
				wrong++
				t.Errorf("%s: the refusal should say %q, but is\n%s", slip.name, c.refusal, fault.Text(err))
			case err != nil:
				refused++
				t.Logf("%s: %s", slip.name, strings.SplitN(err.Error(), "\n", 2)[0])
			default:
				wrong++
				t.Errorf("%s: wrong bytes from\n%q\n%q\n%s", slip.name, c.old, c.new, closest([]byte(got), strings.Split(c.want, "\n")))
			}
		}
		t.Logf("%-16s %d right, %d refused, %d wrong", slip.name, right, refused, wrong)
		total += right
	}
	if all := perSlip * len(slips); total*100 < all*99 {
		t.Errorf("%d of %d are right, which is less than 99%%", total, all)
	}
}
