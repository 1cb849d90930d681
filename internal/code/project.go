package code

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"example.com/loomtools/internal/base/fault"
)

// project keeps the server of one language and root alive for as long as it is wanted.
type project struct {
	service  *Service
	language *Language
	root     string

	running atomic.Bool
	usedAt  atomic.Int64
	// mentioned means that the model knows that the server is failing.
	mentioned atomic.Bool

	// turn is held by the one piece of work in progress, and guards the rest.
	turn     chan struct{}
	session  *session
	startup  *startup
	idle     *time.Timer
	failures int
	failure  error
	retryAt  time.Time
}

// startup goes on when its caller gives up, so that the next one finds the server ready.
type startup struct {
	done    chan struct{}
	session *session
	err     error
}

// errRestart means that a server cannot be trusted to follow a change, such as one to its settings.
var errRestart = errors.New("the project's settings, libraries or permissions keep changing")

// with runs work on a server that knows of every change made so far. work may be run
// again, if the server has to be restarted.
func (p *project) with(ctx context.Context, work func(*session) error) error {
	if err := p.takeTurn(ctx); err != nil {
		return err
	}
	defer p.endTurn()
	const attempts = 3
	var err error
	for range attempts {
		if !p.service.isInRoots(p.root) {
			p.stop()
			return errOutsideRoots
		}
		if err := p.ensureRunning(ctx); err != nil {
			return err
		}
		err = p.session.sync(ctx)
		if err == nil {
			err = work(p.session)
		}
		switch {
		case err == nil:
			p.session.answered = true
			p.mentioned.Store(false)
			return nil
		case errors.Is(err, errRestart):
			p.stop()
		case p.session.conn.Err() != nil:
			p.noteCrash()
			err = p.failure
		default:
			return err
		}
	}
	return err
}

func (p *project) takeTurn(ctx context.Context) error {
	select {
	case p.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *project) tryTurn() bool {
	select {
	case p.turn <- struct{}{}:
		return true
	default:
		return false
	}
}

func (p *project) endTurn() {
	p.usedAt.Store(time.Now().UnixNano())
	if p.idle == nil {
		p.idle = time.AfterFunc(p.service.Timing.Idle, func() { p.stopIfFree() })
	}
	p.idle.Reset(p.service.Timing.Idle)
	<-p.turn
}

func (p *project) ensureRunning(ctx context.Context) error {
	if p.session != nil && p.session.conn.Err() != nil {
		p.noteCrash()
	}
	if p.session != nil {
		return nil
	}
	if p.startup == nil {
		if time.Now().Before(p.retryAt) {
			return p.failure
		}
		p.service.makeRoom()
		starting := &startup{done: make(chan struct{})}
		p.startup = starting
		p.service.background.Go(func() {
			starting.session, starting.err = p.start(p.service.ctx)
			close(starting.done)
		})
	}
	select {
	case <-p.startup.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	started := p.startup
	p.startup = nil
	if started.err != nil {
		p.fail(started.err.Error(), false)
		return p.failure
	}
	p.session = started.session
	p.running.Store(true)
	return nil
}

// start tries each installed program, since finding one proves nothing: it may be a
// stub, or too old to be a server.
func (p *project) start(ctx context.Context) (*session, error) {
	var reasons []string
	for _, command := range p.service.commands(p.language, p.root) {
		started, err := startSession(ctx, p, command)
		if err == nil {
			return started, nil
		}
		reasons = append(reasons, filepath.Base(command[0])+": "+fault.From(err).Message)
	}
	if p.language.install != "" || len(reasons) == 0 {
		reasons = append(reasons, p.language.missing())
	}
	return nil, errors.New(strings.Join(reasons, "; "))
}

// noteCrash takes in that the server has exited, hung or talked nonsense.
func (p *project) noteCrash() {
	const healthy = 5 * time.Minute
	ended := p.session
	if time.Since(ended.startedAt) > healthy {
		p.failures = 0
	}
	reason := ended.program + ": " + ended.explain(ended.conn.Err()).Error()
	exited := ended.server.hasExited() && ended.server.Exceeded() == ""
	p.stop()
	p.fail(reason, ended.answered && exited)
}

// fail puts off the next start, unless the server has been good and this is its first failure.
func (p *project) fail(reason string, wasGood bool) {
	const mostDoublings = 8
	p.failure = fault.New(fault.Unavailable, "The %s language server does not work: %s", p.language.Name, reason)
	if p.failures > 0 || !wasGood {
		p.retryAt = time.Now().Add(p.service.Timing.Backoff << min(p.failures, mostDoublings))
	}
	p.failures++
}

func (p *project) stop() {
	if p.startup != nil {
		<-p.startup.done
		p.session = p.startup.session
		p.startup = nil
	}
	if p.session != nil {
		p.session.close()
		p.session = nil
	}
	p.running.Store(false)
}

func (p *project) stopIfFree() bool {
	if !p.tryTurn() {
		return false
	}
	defer func() { <-p.turn }()
	p.stop()
	return true
}

// close keeps the turn for good.
func (p *project) close() {
	p.turn <- struct{}{}
	if p.idle != nil {
		p.idle.Stop()
	}
	p.stop()
}
