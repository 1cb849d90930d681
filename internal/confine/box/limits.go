package box

import (
	"sync"
	"time"

	"example.com/loomtools/internal/confine/diagnose"
	"example.com/loomtools/internal/confine/helper"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/confine/quota"
)

// limiter holds commands to the policy's limits. It is guarded by the box's lock.
type limiter struct {
	monitor *quota.Monitor

	// The caches are measured when commands have run for a while since the last time.
	busySince  time.Time
	busyFor    time.Duration
	measuredAt time.Time
	isTrimming bool
	trimming   sync.WaitGroup
}

// limit begins to watch a command that is about to start. The box is locked.
func (b *Box) limit(p *Process) {
	l := &b.limiter
	if l.monitor == nil {
		limits := quota.Limits{
			Memory: b.policy.MaxMemory,
			Procs:  b.policy.MaxProcs,
			Temp:   b.policy.MaxTmp,
			Cache:  b.policy.MaxCache,
		}
		var temp, cache string
		if p.session.plan.Mode != policy.Off {
			temp = b.tempDir()
			cache = b.caches.Path()
		}
		l.monitor = quota.NewMonitor(limits, temp, cache)
	}
	if b.running == 1 {
		l.busySince = time.Now()
	}
	p.monitor = l.monitor
	p.watched = &quota.Command{Init: p.session.init.PID(), Runner: p.runner.InnerPID(), Stop: p.exceed}
	l.monitor.Watch(p.watched)
}

// exceed kills a command that has passed a limit.
func (p *Process) exceed(breach quota.Breach) {
	p.Refused(diagnose.Refusal{Kind: diagnose.Other, Text: breach.Text})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.exceeded = breach.Flag
	runner := p.runner
	if runner == nil {
		return
	}
	runner.HangUp()
	if p.overdue == nil {
		p.overdue = time.AfterFunc(helper.KillDelay, runner.Kill) // the command may keep its runner from working
	}
}

// Exceeded returns the flag whose limit the command has passed, or "".
func (p *Process) Exceeded() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.exceeded
}

// trimCachesLater is called when the last command has ended. The box is locked.
func (b *Box) trimCachesLater() {
	l := &b.limiter
	l.busyFor += time.Since(l.busySince)
	if b.caches == nil || b.closed || l.isTrimming {
		return
	}
	if l.measuredAt.IsZero() {
		l.measuredAt = b.caches.LastMeasured()
	}
	const longBusy, longAgo = time.Second, time.Minute
	if l.busyFor < longBusy && time.Since(l.measuredAt) < longAgo {
		return
	}
	l.busyFor = 0
	l.measuredAt = time.Now()
	l.isTrimming = true
	limit := b.policy.MaxCache
	l.trimming.Go(func() {
		b.discardCaches(b.caches.Excess(limit))
		b.caches.EmptyTrash()
	})
}

func (b *Box) discardCaches(excess []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limiter.isTrimming = false
	switch {
	case len(excess) == 0:
	case b.running > 0 && !b.closed:
		b.limiter.measuredAt = time.Unix(0, 0) // try again when it has ended
	default:
		b.caches.Discard(excess)
		b.planIsStale() // what was set up in them has gone too
	}
}

// stopLimiting waits for the caches to be trimmed. The box is closed, and not locked.
func (b *Box) stopLimiting() {
	if b.limiter.monitor != nil {
		b.limiter.monitor.Close()
	}
	b.limiter.trimming.Wait()
}
