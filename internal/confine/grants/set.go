package grants

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/loomtools/internal/base/hostpath"
)

// pollEvery is how soon an order from another process reaches a job or a question.
// A call sees it at once.
const pollEvery = 250 * time.Millisecond

// Config describes the set of one toolset.
type Config struct {
	Store *Store
	// Flags are the grants that it starts with, beside those kept for always.
	Flags []Grant
	// Ask, if set, gets every question. Otherwise the asker of the call's context does.
	Ask Asker
	// NeverAsk turns questions off.
	NeverAsk bool
	Logger   *slog.Logger
}

// Values are the grants in force, by kind. They are never changed once returned.
type Values map[Kind][]string

// Set is the grants of one toolset. It is safe for concurrent use.
type Set struct {
	config    Config
	values    atomic.Pointer[Values]
	questions questions

	closing  context.Context
	close    context.CancelFunc
	polling  sync.Once
	finished sync.WaitGroup

	mu       sync.Mutex
	record   record
	file     *os.File // nil if the set is closed, or cannot be listed in the store
	observer func([]Order)
}

// Open makes a set, and lists it in the store. If that fails the set still works,
// although no other process can change it.
func Open(config Config) *Set {
	s := &Set{config: config, questions: newQuestions()}
	s.closing, s.close = context.WithCancel(context.Background())
	for _, g := range config.Flags {
		s.record.apply(Order{Allow, g, Flag})
	}
	if err := config.Store.locked(s.enter); err != nil {
		config.Logger.Info("loomtools allow cannot reach this workspace", "error", err)
	}
	s.publish()
	return s
}

func (s *Set) enter() error {
	store := s.config.Store
	kept, err := readList[Grant](store.alwaysFile())
	if err != nil {
		s.config.Logger.Warn("the grants kept by --always are left out", "error", err)
	}
	for _, g := range kept {
		if err := g.Check(nil, store.root); err != nil {
			s.config.Logger.Warn("a grant kept by --always is left out", "grant", g.String(), "error", err)
			continue
		}
		s.record.apply(Order{Allow, g, Always})
	}
	hostpath.Sweep(store.openDir(), refusalsLast)
	f, err := os.CreateTemp(store.openDir(), store.key+"-")
	if err != nil {
		return err
	}
	if err := errors.Join(syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), s.record.write(f)); err != nil {
		return errors.Join(err, os.Remove(f.Name()), f.Close())
	}
	s.file = f
	return nil
}

// Close takes the set off the store's list, and ends its questions.
func (s *Set) Close() error {
	s.close()
	s.polling.Do(func() {})
	s.finished.Wait()
	s.Sync() // the observer hears of every order
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		return nil
	}
	f := s.file
	s.file = nil
	_ = os.Remove(f.Name()) // one that stays is swept, once it is unlocked
	return f.Close()
}

// Observe has observer told of each change, in order and before it takes effect for
// any caller of Sync. It is told at once of the grants that were kept for always.
// Of the set's methods it may call only Values.
func (s *Set) Observe(observer func([]Order)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.observer = observer
	var kept []Order
	for _, h := range s.record.Granted {
		if h.Source == Always {
			kept = append(kept, Order{Allow, h.Grant, Always})
		}
	}
	if len(kept) > 0 {
		observer(kept)
	}
}

// Values returns the grants as of the last Sync. It makes no system call.
func (s *Set) Values() Values { return *s.values.Load() }

func (s *Set) publish() {
	values := Values{}
	for _, h := range s.record.Granted {
		values[h.Kind] = append(values[h.Kind], h.Value)
	}
	s.values.Store(&values)
}

// Sync takes in the orders of other processes. Without any, it costs one read.
func (s *Set) Sync() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil && !s.record.isIn(s.file) {
		s.edit(func(*record) {})
	}
}

// Poll makes the set sync by itself from now on, for the sake of running commands.
func (s *Set) Poll() {
	s.polling.Do(func() {
		s.finished.Go(func() {
			ticker := time.NewTicker(pollEvery)
			defer ticker.Stop()
			for {
				select {
				case <-ticker.C:
					s.Sync()
				case <-s.closing.Done():
					return
				}
			}
		})
	})
}

// change is edit for a caller that does not hold the lock.
func (s *Set) change(do func(*record)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.edit(do)
}

// edit changes the record as the store has it. A failure of the store does not
// keep the change from this toolset.
func (s *Set) edit(do func(*record)) {
	earlier := s.record.clone()
	update := sync.OnceFunc(func() {
		if s.file != nil {
			if stored, err := readRecord(s.file); err == nil { // a damaged one is written anew
				s.record = stored
			}
		}
		do(&s.record)
	})
	if s.file != nil {
		err := s.config.Store.locked(func() error {
			update()
			return s.record.write(s.file)
		})
		if err != nil {
			s.config.Logger.Warn("cannot share this workspace's grants", "error", err)
		}
	}
	update()
	if orders := s.record.ordersSince(&earlier); len(orders) > 0 {
		s.publish()
		if s.observer != nil {
			s.observer(orders)
		}
	}
}

// Apply gives an order to this toolset alone. It also changes what is kept for
// always, as [Store.Apply] does.
func (s *Set) Apply(order Order) (Effect, error) {
	effect := Effect{Open: 1}
	store := s.config.Store
	var err error
	if order.Source == Always || order.Action != Allow && hostpath.Exists(store.alwaysFile()) {
		err = store.locked(func() (err error) {
			effect.Changed, err = store.updateAlways(order)
			return err
		})
	}
	if err != nil && order.Action == Allow {
		return Effect{}, err
	}
	s.change(func(r *record) {
		if r.apply(order) {
			effect.Changed = true
		}
	})
	return effect, err
}

// Report describes this toolset's grants, and the workspace's refusals.
func (s *Set) Report() (Report, error) {
	s.Sync()
	report := Report{Refused: s.config.Store.recentRefusals()}
	s.mu.Lock()
	defer s.mu.Unlock()
	report.add(s.record)
	return report, nil
}
