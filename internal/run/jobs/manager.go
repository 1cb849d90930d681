// Package jobs runs commands in a sandbox, keeps their output, and looks after
// those that go on in the background.
package jobs

import (
	"context"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/confine/box"
	"example.com/loomtools/internal/confine/writes"
	"example.com/loomtools/internal/run/clip"
	"example.com/loomtools/sandbox"
)

const (
	// MaxRunning is how many jobs may run at once.
	MaxRunning = 32
	// MaxStream is how much of each stream a result holds.
	MaxStream = 256 << 10

	maxForeground = 64
	// The oldest finished jobs are forgotten beyond these.
	maxFinished     = 64
	maxFinishedLogs = 4 * MaxLog
	// A process that ends this soon after its shell is not worth a job.
	lingering = 50 * time.Millisecond
)

// Observer is told when a command becomes a job, and when that ends.
type Observer interface {
	JobStarted()
	JobEnded(stopped bool)
}

// Manager runs commands. It is safe for concurrent use.
type Manager struct {
	sandbox    *box.Box
	stateDir   string
	foreground chan struct{}
	watchers   sync.WaitGroup

	mu      sync.Mutex
	jobs    []*Job
	lastID  int
	running int
}

// NewManager returns a manager with no jobs.
func NewManager(s *sandbox.Sandbox, stateDir string) *Manager {
	return &Manager{
		sandbox:    (*box.Box)(s),
		stateDir:   stateDir,
		foreground: make(chan struct{}, maxForeground),
	}
}

// Spec describes a command.
type Spec struct {
	Args []string
	// Label is how the command is listed.
	Label    string
	Dir      string
	Terminal bool
	// Writes, if set, hears of the command's changes to files.
	Writes writes.Listener
	// Observer may be nil.
	Observer Observer
	// The rest is for Run alone.
	Stdin []byte
	// StdinFile is passed on as stdin itself, and stays open.
	StdinFile *os.File
	Timeout   time.Duration
	// Limit replaces MaxStream.
	Limit int
	// Output sees the output as it comes, and Tick the latest line now and then.
	Output func([]byte)
	Tick   func(line string)
}

// Exit is how a command ended. Code is nil if it was killed, or still runs.
type Exit struct {
	Code   *int
	Signal syscall.Signal
}

// Failed reports whether the command exited by itself, with an error.
func (e Exit) Failed() bool { return e.Code != nil && *e.Code != 0 }

// Outcome is what Run returns.
type Outcome struct {
	Exit
	Stdout, Stderr      string
	Truncated, TimedOut bool
	Duration            time.Duration
	// Shaped is the output for a model.
	clip.Shaped
	// JobID is set if the output was cut or folded, or something was LeftRunning.
	JobID       string
	LeftRunning bool
	// NoRoom means that what was left running was ended, for want of a job slot.
	NoRoom bool
	// Process tells what the sandbox refused the command.
	Process *box.Process
}

// Run runs a command until its first process exits, or time runs out. budget is
// the size of the outcome's Text. If ctx ends first, the error comes with the
// outcome so far.
func (m *Manager) Run(ctx context.Context, spec Spec, budget int) (*Outcome, error) {
	select {
	case m.foreground <- struct{}{}:
		defer func() { <-m.foreground }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	limit := max(spec.Limit, MaxStream)
	ends := [2]clip.Ends{{Limit: limit}, {Limit: limit}}
	job, err := m.start(ctx, spec, &ends)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	out := &Outcome{Process: job.process}
	out.TimedOut, err = job.await(ctx, spec)
	out.Duration = time.Since(began)
	if !isClosed(job.process.Done()) {
		select {
		case <-job.process.Done():
		case <-time.After(lingering):
			out.LeftRunning = m.reserve(spec.Observer) == nil
			if !out.LeftRunning {
				out.NoRoom = true
				job.process.Stop()
				<-job.process.Done()
			}
		}
	}
	if !out.LeftRunning {
		job.finish()
	}
	for _, s := range job.streams {
		if out.LeftRunning {
			s.flush()
		}
		s.redirect(job.log.Write)
	}
	out.Exit = job.exit()
	if out.TimedOut || err != nil {
		out.Code = nil // whatever its handler of SIGTERM returned
	}
	size, _ := job.log.Size()
	out.describe(&ends, job.log, size, budget)
	job.process.Examine(ctx, out.Text, out.Failed())
	switch {
	case out.LeftRunning:
		job.cursor = size
		job.leftover = true
		m.adopt(job, spec.Observer)
	case out.Cut || out.Truncated || out.Folded.Lines > 0:
		m.register(job)
	default:
		job.log.close()
	}
	out.JobID = job.ID
	return out, err
}

func (out *Outcome) describe(ends *[2]clip.Ends, log *log, size int64, budget int) {
	var cut [2]bool
	out.Stdout, cut[0] = ends[0].Text()
	out.Stderr, cut[1] = ends[1].Text()
	out.Truncated = cut[0] || cut[1]
	out.Shaped = clip.Shape(budget, func(w io.Writer) {
		if out.Truncated {
			log.copyTo(w, 0, size)
			return
		}
		text := out.Stdout
		if out.Stderr != "" && text != "" {
			text = strings.TrimSuffix(text, "\n") + "\n[stderr]\n"
		}
		_, _ = w.Write([]byte(text + out.Stderr)) // it cannot fail
	})
}

// Start runs a command as a job.
func (m *Manager) Start(ctx context.Context, spec Spec) (*Job, error) {
	if err := m.reserve(spec.Observer); err != nil {
		return nil, err
	}
	job, err := m.start(ctx, spec, nil)
	if err != nil {
		m.unreserve(spec.Observer, true)
		return nil, err
	}
	m.adopt(job, spec.Observer)
	return job, nil
}

func (m *Manager) reserve(observer Observer) error {
	m.mu.Lock()
	full := m.running >= MaxRunning
	if !full {
		m.running++
	}
	m.mu.Unlock()
	if full {
		return fault.New(fault.TooLarge, "%d jobs are running, which is the most there can be", MaxRunning).
			WithHint("End one with job action=stop; job action=list shows them.")
	}
	if observer != nil {
		observer.JobStarted()
	}
	return nil
}

func (m *Manager) unreserve(observer Observer, stopped bool) {
	if observer != nil {
		observer.JobEnded(stopped)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.running--
}

// adopt looks after a running job, whose slot is reserved.
func (m *Manager) adopt(job *Job, observer Observer) {
	job.ended = make(chan struct{})
	m.register(job)
	m.watchers.Go(func() {
		<-job.process.Done()
		job.finish()
		m.unreserve(observer, job.stopped.Load())
		m.mu.Lock()
		defer m.mu.Unlock()
		close(job.ended) // whoever waits for this then finds the oldest already gone
		m.forgetOldest()
	})
}

func (m *Manager) register(job *Job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastID++
	job.ID = strconv.Itoa(m.lastID)
	m.jobs = append(m.jobs, job)
	m.forgetOldest()
}

// forgetOldest drops the finished jobs beyond the limits. The manager is locked.
func (m *Manager) forgetOldest() {
	finished := slices.DeleteFunc(slices.Clone(m.jobs), (*Job).Running)
	slices.SortFunc(finished, func(a, b *Job) int { return b.finishedAt.Compare(a.finishedAt) })
	var logs int64
	for i, job := range finished {
		size, _ := job.log.Size()
		logs += min(size, MaxLog)
		if i >= maxFinished || logs > maxFinishedLogs {
			job.log.close()
			m.jobs = slices.DeleteFunc(m.jobs, func(other *Job) bool { return other == job })
		}
	}
}

// List returns the jobs, oldest first.
func (m *Manager) List() []*Job {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.jobs)
}

// Find returns a job by its id.
func (m *Manager) Find(id string) (*Job, error) {
	var ids []string
	for _, job := range slices.Backward(m.List()) {
		if job.ID == id {
			return job, nil
		}
		ids = append(ids, job.ID)
	}
	err := fault.New(fault.NotFound, "No such job: %s", words.Shorten(id, 40))
	if len(ids) == 0 {
		return nil, err.WithHint("There are no jobs. Start one with bash and background=true; it lasts until loomtools exits.")
	}
	return nil, err.WithHint("The jobs are %s.", words.List(ids, 10))
}

// Close ends every job and drops the logs. No other call may be in progress.
func (m *Manager) Close() {
	for _, job := range m.List() {
		job.beginStop()
	}
	m.watchers.Wait()
	for _, job := range m.List() {
		job.log.close()
	}
}

func (m *Manager) createLog() (*os.File, error) {
	dir, err := hostpath.Private(m.stateDir, "logs")
	if err != nil {
		return nil, err
	}
	f, err := os.CreateTemp(dir, "")
	if err != nil {
		return nil, err
	}
	return f, os.Remove(f.Name())
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
