package history

import (
	"context"
	"slices"
	"time"

	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/confine/writes"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/history/disk"
	"example.com/loomtools/internal/history/store"
)

// Call describes a call that is about to run a command.
type Call struct {
	// Name is the tool's, Detail the command, and ID the caller's name for the call.
	Name, Detail, ID string
	// Heard means that the recording will be told of each write before it happens.
	// Otherwise the tree is copied beforehand, and compared afterwards.
	Heard bool
	// Background means that the command is a job from the start.
	Background bool
	// Bursts, if set, makes a step of its own of all that precedes so long a pause.
	Bursts time.Duration
	// Progress, if set, is told how the copying goes.
	Progress func(string)
}

// Recording gathers what one command changes, also after its call has returned.
// The nil *Recording records nothing.
type Recording struct {
	keeper
	call Call
	// header is what each of its entries starts from.
	header Entry
	// began and lastCut, the time of its latest entry, are in nanoseconds.
	began, lastCut int64

	touched map[name]*touch
	// unkept holds the touches whose old contents exist only as that very file.
	unkept map[fileID][]*touch
	// outside holds how the paths beyond every root looked.
	outside map[name]disk.Seen
	// made holds the ignored paths that its earlier entries created.
	made map[name]bool
	// unsaved are paths that have changed without a record of how.
	unsaved []name

	hearing
	settling
	readingAhead

	// tally is where its changes are reported: its own, or later that of all jobs.
	tally   *tally
	journal *store.Journal
	line    []byte // the buffer for its journal
	isJob   bool
	done    bool
}

// touch is a path that the command may have changed.
type touch struct {
	change
	// Settled means that After is final: what happens from now on, and is not
	// heard, is someone else's doing.
	Settled bool `json:"settled,omitempty"`

	authorship
	// first is the file's stamp when it was first heard of, and last the latest one.
	first, last tree.Stamp
	device      uint64
	// contended means that it was heard of more than once, so that one write may hide another.
	contended bool
	// isNew means that the command made the file, and has given it no other name.
	isNew  bool
	opened bool // for writing
	linked bool // into the store
	queued bool
	// revisited means that it was heard of again, other than to set a new file's metadata.
	revisited bool
	// told is how a file that is still open was last reported.
	told *state
	// lender is a recording whose command has the file open too.
	lender *Recording
}

type fileID struct{ device, inode uint64 }

// Begin starts a recording. For a command that is not heard it first saves
// whatever is not saved yet, which is all that ctx is for.
func (h *History) Begin(ctx context.Context, call Call) (*Recording, error) {
	if h == nil {
		return nil, nil //nolint:nilnil // the nil recording is a usable one
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if !call.Heard {
		if err := h.prepareBaseline(ctx, call.Progress); err != nil {
			return nil, err
		}
	} else if h.baseline != nil && len(h.unheard()) == 0 {
		h.baseline.close()
		h.baseline = nil
	}
	h.cutJobs()
	r := h.newRecording(Entry{
		Name:    call.Name,
		Detail:  words.Shorten(call.Detail, 200),
		Toolset: h.id,
		CallID:  words.Shorten(call.ID, 200),
		Run:     newID(),
		Guessed: !call.Heard,
	})
	r.call = call
	if call.Background {
		r.tally = &h.byJobs
	}
	h.recordings = append(h.recordings, r)
	if !call.Heard && call.Bursts > 0 {
		r.wake(slowTick)
	}
	return r, nil
}

func (h *History) newRecording(header Entry) *Recording {
	return &Recording{
		keeper:  h.newKeeper(),
		header:  header,
		began:   time.Now().UnixNano(),
		touched: make(map[name]*touch),
		unkept:  make(map[fileID][]*touch),
		outside: make(map[name]disk.Seen),
		made:    make(map[name]bool),
		hearing: hearing{cutAt: h.options.MaxPaths / 5},
		tally:   &tally{},
	}
}

// Listener returns what is to hear of the command's writes, or nil if it is not heard.
func (r *Recording) Listener() writes.Listener {
	if r == nil || !r.call.Heard {
		return nil
	}
	return r
}

// End reports what the call has changed. If its command has become a job, the
// recording goes on until JobEnded.
func (r *Recording) End() Report {
	if r == nil {
		return Report{}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	report := Report{Files: []File{}}
	if !r.call.Background {
		report = r.endCall()
	} else if !r.isJob { // it could not be started
		r.finish()
	}
	if !r.call.Heard {
		r.explainBaseline(&report)
	}
	return report
}

func (r *Recording) endCall() Report {
	if !r.call.Heard && !r.done {
		r.compareAtEnd()
	}
	if r.isJob && !r.done {
		r.cut(nil)
	} else {
		r.finish()
	}
	own := r.tally
	r.tally = &r.byJobs
	return own.report()
}

// JobStarted notes that the command outlives its call.
func (r *Recording) JobStarted() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isJob = true
}

// JobEnded records a job's last changes. stopped means that it did not end by itself.
func (r *Recording) JobEnded(stopped bool) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.call.Heard {
		r.compare(stopped)
	}
	r.finish()
}

func (r *Recording) finish() {
	if r.done {
		return
	}
	r.done = true
	if r.timer != nil {
		r.timer.Stop()
	}
	r.stopReading()
	r.cut(nil)
	r.recordings = slices.DeleteFunc(r.recordings, func(other *Recording) bool { return other == r })
}

// inBackground reports whether the recording's call has returned.
func (r *Recording) inBackground() bool { return r.tally == &r.byJobs }

// cutJobs records what the jobs have done so far, so that the log is in order.
func (h *History) cutJobs() {
	for _, r := range h.recordings {
		if r.inBackground() && r.hasNews {
			r.cut(nil)
		}
	}
}

// ByJobs returns what jobs have changed since it was last asked.
func (h *History) ByJobs() Report {
	if h == nil {
		return Report{}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.compareIfRunning()
	for _, r := range h.recordings {
		if r.inBackground() {
			r.cut(nil)
		}
	}
	return h.byJobs.report()
}

// release makes every recording but one let go of paths that are about to change,
// so that the log has each path's changes in order. isDir includes what lies below.
func (h *History) release(except *Recording, path name, isDir bool) (lender *Recording) {
	for _, r := range h.recordings {
		if r == except || len(r.touched) == 0 {
			continue
		}
		if r.touched[path] != nil {
			lender = r
			r.cut(map[name]bool{path: true})
		} else if r.hasNews && r.touchedAround(path, isDir) {
			r.cut(nil)
		}
	}
	return lender
}

func (r *Recording) touchedAround(path name, isDir bool) bool {
	for dir := range path.Parents {
		if r.touched[dir] != nil {
			return true
		}
	}
	if isDir {
		for other := range r.touched {
			if other.Within(path) {
				return true
			}
		}
	}
	return false
}
