package grep

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"example.com/loomtools/internal/files/workspace"
)

// collector keeps the first matches among those that the workers bring.
type collector struct {
	Options // with Limit raised by Skip
	ws      *workspace.Workspace
	covered string // the directory that is searched whole, if one is

	skimmed atomic.Int64 // the files that were passed over without a visit

	mu sync.Mutex
	Result
	workers []*worker
	held    int            // lines or files in Files
	cutoff  string         // once set, later paths are only counted
	below   map[string]int // matches by entry of the searched directory
}

func (c *collector) add(f File, below string) (cutoff string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.TotalLines += f.Count
	c.TotalFiles++
	if slash := strings.IndexByte(below, '/'); slash >= 0 {
		c.below[f.Path[:len(f.Path)-len(below)+slash+1]] += f.Count
	} else {
		c.noteBusy(f.Path, f.Count)
	}
	if c.cutoff == "" || f.Path < c.cutoff {
		c.Files = append(c.Files, f)
		c.held += max(len(f.Matches), 1)
		if c.held >= 2*c.Limit {
			c.cut()
		}
	}
	return c.cutoff
}

func (c *collector) noteBusy(name string, count int) {
	const most = 5
	c.Busiest = append(c.Busiest, File{Path: name, Count: count})
	slices.SortFunc(c.Busiest, func(a, b File) int { return cmp.Or(b.Count-a.Count, strings.Compare(a.Path, b.Path)) })
	c.Busiest = c.Busiest[:min(len(c.Busiest), most)]
}

func (c *collector) cut() {
	slices.SortFunc(c.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	c.held = 0
	for i := range c.Files {
		f := &c.Files[i]
		f.Matches = f.Matches[:min(len(f.Matches), c.Limit-c.held)]
		c.held += max(len(f.Matches), 1)
		if c.held == c.Limit {
			c.cutoff = f.Path
			c.Files = slices.Delete(c.Files, i+1, len(c.Files))
			return
		}
	}
}

func (c *collector) finish() {
	c.cut()
	c.skip()
	c.Searched = int(c.skimmed.Load())
	for dir, count := range c.below {
		c.noteBusy(dir, count)
	}
	for _, w := range c.workers {
		c.Searched += w.counts.Searched
		c.Binary += w.counts.Binary
		c.Ignored += w.counts.Ignored
		c.InPieces += w.counts.InPieces
		c.InWindows += w.counts.InWindows
		c.Effort.Entries += w.effort.Entries
		c.Effort.Files += w.effort.Files
		c.Effort.Bytes += w.effort.Bytes
		c.MissedNonASCII = c.MissedNonASCII || w.MissedNonASCII()
	}
}

func (c *collector) skip() {
	for left := c.Skip; left > 0 && len(c.Files) > 0; {
		first := &c.Files[0]
		if left < len(first.Matches) {
			first.Matches = first.Matches[left:]
			return
		}
		left -= max(len(first.Matches), 1)
		c.Files = c.Files[1:]
	}
}
