package grants

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"
)

// The limits on questions.
const (
	patience = 2 * time.Minute
	// A burst of this many is allowed, and then one in each interval.
	questionBurst    = 10
	questionInterval = 10 * time.Second
	// mostNoes ends the questions of a call. Otherwise a command that nobody answers
	// could keep its clock stopped for ever.
	mostNoes = 3
)

// questions keeps them one at a time, and few.
type questions struct {
	turn     chan struct{}
	limit    *rate.Limiter
	listings *rate.Limiter // of refusals, each of which is a write to the store
	patience time.Duration
}

func newQuestions() questions {
	return questions{
		turn:     make(chan struct{}, 1),
		limit:    rate.NewLimiter(rate.Every(questionInterval), questionBurst),
		listings: rate.NewLimiter(10, 2*mostRefusals),
		patience: patience,
	}
}

// Need is a grant that a call lacks.
type Need struct {
	Grant Grant
	// Askable is false for one that only `loomtools allow` may give.
	Askable bool
}

// Verdict is how a need was settled.
type Verdict int

// The verdicts.
const (
	Unanswered Verdict = iota // nobody was asked, or the call ended first
	Granted
	Declined // now or earlier
)

// Advice tells the model what to do about a need that was not granted.
func (s *Set) Advice(ctx context.Context, g Grant, verdict Verdict) string {
	if verdict == Declined {
		return "The user did not allow " + g.String() + ". Go on without it."
	}
	if callOf(ctx).isProgram {
		return "To allow it for every later run: " + g.AllowLine(s.config.Store.root) + " --always"
	}
	return "To allow it with no restart, the user runs: " + g.AllowLine(s.config.Store.root)
}

// Request gets a grant, by asking for it if it may. It waits for the answer, and
// lists a need that is not met among the refusals.
func (s *Set) Request(ctx context.Context, need Need) Verdict {
	verdict := s.Standing(need.Grant)
	if verdict == Granted && !need.Askable && !slices.Contains(s.Values()[need.Grant.Kind], need.Grant.Value) {
		verdict = Unanswered // a credential or a hook must be named itself
	}
	if ask := s.asker(ctx); verdict == Unanswered && need.Askable && ask != nil {
		verdict = s.askInTurn(ctx, ask, need.Grant)
	}
	if verdict != Granted && s.questions.listings.Allow() {
		if err := s.config.Store.addRefusal(callOf(ctx).about(need.Grant)); err != nil {
			s.config.Logger.Info("cannot list a refusal", "error", err)
		}
	}
	return verdict
}

// Standing returns what the user has said of a grant so far.
func (s *Set) Standing(g Grant) Verdict {
	s.Sync()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.record.covers(g):
		return Granted
	case s.record.rulesOut(g):
		return Declined
	}
	return Unanswered
}

func (s *Set) asker(ctx context.Context) Asker {
	switch {
	case s.config.NeverAsk:
		return nil
	case s.config.Ask != nil:
		return s.config.Ask
	}
	ask, _ := ctx.Value(askerKey{}).(Asker)
	return ask
}

func (s *Set) askInTurn(ctx context.Context, ask Asker, g Grant) Verdict {
	select {
	case s.questions.turn <- struct{}{}:
		defer func() { <-s.questions.turn }()
	case <-time.After(s.questions.patience):
		return s.Standing(g)
	case <-ctx.Done():
		return Unanswered
	case <-s.closing.Done():
		return Unanswered
	}
	// The question before this one may have been the same.
	verdict := s.Standing(g)
	origin := callOf(ctx)
	if verdict != Unanswered || ctx.Err() != nil || origin.noes.Load() >= mostNoes || !s.questions.limit.Allow() {
		return verdict
	}
	verdict = s.put(ctx, ask, origin.about(g))
	if verdict != Granted {
		origin.noes.Add(1)
	}
	return verdict
}

// put waits for the answer to a question, or for an order that settles it.
func (s *Set) put(ctx context.Context, ask Asker, q Question) Verdict {
	s.change(func(r *record) { r.Waiting = append(r.Waiting, q) })
	defer s.change(func(r *record) {
		r.Waiting = slices.DeleteFunc(r.Waiting, func(other Question) bool { return other == q })
	})
	asking, withdraw := context.WithCancel(ctx)
	defer withdraw()
	replies := make(chan reply, 1)
	go func() { replies <- askSafely(asking, ask, q) }()

	overdue := time.After(s.questions.patience)
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case r := <-replies:
			if err := errors.Join(r.err, ctx.Err()); err != nil {
				s.config.Logger.Info("a question got no answer", "grant", q.Grant.String(), "error", err)
				return s.Standing(q.Grant)
			}
			return s.take(q.Grant, r.answer)
		case <-overdue:
			return s.take(q.Grant, No)
		case <-ticker.C:
			if verdict := s.Standing(q.Grant); verdict != Unanswered {
				return verdict
			}
		case <-ctx.Done():
			return Unanswered
		case <-s.closing.Done():
			return Unanswered
		}
	}
}

type reply struct {
	answer Answer
	err    error
}

// askSafely keeps a panic of the embedder's function from ending the process.
func askSafely(ctx context.Context, ask Asker, q Question) (r reply) {
	defer func() {
		if cause := recover(); cause != nil {
			r.err = fmt.Errorf("panic: %v", cause)
		}
	}()
	r.answer, r.err = ask(ctx, q)
	return r
}

// take carries out an answer, unless an order has settled the question meanwhile.
func (s *Set) take(g Grant, answer Answer) Verdict {
	if verdict := s.Standing(g); verdict != Unanswered {
		return verdict
	}
	if answer == YesAlways {
		_, err := s.Apply(Order{Allow, g, Always})
		if err == nil {
			return Granted
		}
		s.config.Logger.Warn("the grant lasts only until loomtools closes", "grant", g.String(), "error", err)
	}
	if answer != Yes && answer != YesAlways {
		s.change(func(r *record) { r.apply(Order{Action: Deny, Grant: g}) })
		return Declined
	}
	s.change(func(r *record) { r.apply(Order{Allow, g, Answered}) })
	return Granted
}
