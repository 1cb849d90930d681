package history

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/history/disk"
)

// Where commands are not heard, who made a change is guessed from when it happened.

// prepareBaseline saves what is not saved yet. If the tree has too many paths,
// there is no baseline, and the next command tries again.
func (h *History) prepareBaseline(ctx context.Context, progress func(string)) error {
	if h.baseline != nil {
		h.attribute(h.refresh(), true)
	}
	first := allDirs
	if runtime.GOOS != "linux" { // only Linux has a watcher
		first = noBuildOutput
	}
	for reach := first; reach <= noIgnoredDirs && h.baseline == nil; reach++ {
		b := h.newBaseline(reach)
		_, err := b.refresh(ctx, progress)
		if err == nil && b.walksBuildOutput() {
			err = errTooMany
		}
		if err == nil {
			b.saveCache()
			h.baseline = b
			return nil
		}
		b.close()
		if !errors.Is(err, errTooMany) {
			return err
		}
	}
	return nil
}

// refresh returns what has changed, but for what other toolsets are known to have done.
func (h *History) refresh() findings {
	b := h.baseline
	if b == nil {
		return findings{}
	}
	since := b.lastID
	found, err := b.refresh(context.Background(), nil)
	if err != nil {
		// What the running commands did cannot be told, and an undo must not pass it by.
		for _, r := range h.unheard() {
			r.unsaved = appendNew(r.unsaved, ".")
		}
		b.close()
		h.baseline = nil
		return findings{}
	}
	if len(found.changes) == 0 || len(h.unheard()) == 0 {
		return found
	}
	// Waiting for the lock lets a write that is under way reach the log, or leave it.
	_ = h.store.Locked(func() error { // without the log, nobody else can have recorded anything
		if h.store.NextID() == since+1 {
			return nil
		}
		log, err := h.readLog()
		var others []*Entry
		for e := range log.newestFirst {
			if e.ID <= since {
				break
			}
			if e.Toolset != h.id && !e.Guessed {
				others = append(others, h.loaded(e))
			}
		}
		for _, e := range slices.Backward(others) {
			found.subtract(e.Changes, false)
		}
		return err
	})
	return found
}

// subtract takes out known changes. A command may have changed their paths again.
// Unless surely, only one that starts where the finding does is taken to be in it.
func (f findings) subtract(known []change, surely bool) {
	for _, k := range known {
		c, changed := f.changes[k.Path]
		if !changed || !surely && !plainlySame(c.Before, k.Before) {
			continue
		}
		delete(f.changes, k.Path)
		recorded := k.Before.Exists() || k.After.Exists()
		if recorded {
			c.Before = k.After
			f.changes.add(c)
		}
	}
}

// unheard returns the running recordings that depend on the baseline, oldest first.
func (h *History) unheard() []*Recording {
	return slices.DeleteFunc(slices.Clone(h.recordings), func(r *Recording) bool { return r.call.Heard })
}

// compareIfRunning puts what has changed down to whatever runs unheard.
func (h *History) compareIfRunning() {
	if h.baseline != nil && len(h.unheard()) > 0 {
		h.attribute(h.refresh(), true)
	}
}

func (r *Recording) compare(unsure bool) { r.attribute(r.refresh(), unsure) }

// afterWrite keeps loomtools' own write from being put down to a running command.
func (h *History) afterWrite(written []change) {
	if h.baseline != nil && len(h.unheard()) > 0 {
		found := h.refresh()
		found.subtract(written, true)
		h.attribute(found, true)
	}
}

// attribute gives changes to the oldest call that is running, or else to the jobs.
// If there is neither, they are other people's.
func (h *History) attribute(found findings, unsure bool) {
	if len(found.changes) == 0 || len(h.unheard()) == 0 {
		return
	}
	for _, r := range h.unheard() {
		if !r.inBackground() {
			r.take(found)
			return
		}
	}
	jobs := h.newRecording(Entry{Name: "job", Toolset: h.id, Run: newID(), Guessed: true, Unsure: unsure})
	jobs.tally = &h.byJobs
	jobs.take(found)
	jobs.finish()
}

// take adds findings to the recording.
func (r *Recording) take(found findings) {
	r.header.Dirs = appendNew(r.header.Dirs, r.baseline.dirs...)
	r.header.Repos = appendNew(r.header.Repos, r.baseline.repos...)
	r.unsaved = append(r.unsaved, found.unsaved...)
	for path, c := range found.changes {
		r.release(r, path, c.Before.IsDir())
	}
	for path, c := range found.changes {
		if earlier := r.touched[path]; earlier != nil {
			c.Before = earlier.Before
		}
		r.touched[path] = &touch{change: c, Settled: true}
	}
	r.hasNews = true
	r.lastWrite = time.Now()
}

// compareAtEnd gives a call what has changed. While a job runs, the files that are
// still being written stay the job's: a request to a server is no step merely
// because the server has logged it.
func (r *Recording) compareAtEnd() {
	found := r.refresh()
	jobRuns := slices.ContainsFunc(r.recordings, (*Recording).inBackground)
	open := findings{changes: changeSet{}}
	for path, c := range found.changes {
		if jobRuns && c.Before.IsFile() && c.After.IsFile() && r.gently(path).Writers() == disk.HasWriters {
			open.changes[path] = c
			delete(found.changes, path)
		}
	}
	if len(found.changes) > 0 {
		r.take(found)
	}
	own := r.tally
	r.tally = &r.byJobs // so that it is not taken for a running call
	r.attribute(open, true)
	r.tally = own
}

// explainBaseline adds to a report what the baseline could not do.
func (h *History) explainBaseline(report *Report) {
	b := h.baseline
	if b == nil {
		h.missedCommands = true
		const untracked = "Commands' changes are not tracked and cannot be undone: the workspace has over %d paths that git would not ignore."
		*report = Report{Notes: []string{fmt.Sprintf(untracked, h.options.MaxPaths)}}
		return
	}
	if b.overflow > 0 {
		const tooBig = "The workspace is too big for the history (%s): commands' changes to %s cannot be undone. Those of the file tools can."
		report.Notes = append(report.Notes, fmt.Sprintf(tooBig, words.Size(h.options.Cap), words.Count(b.overflow, "file")))
		b.overflow = 0
	}
	if h.full() {
		_ = h.locked(func() error { // it is tried again after the next call
			h.trim()
			return nil
		})
	}
}
