package grants

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/hostpath"
)

const (
	// formatVersion is that of every file in the store.
	formatVersion = 1
	// A refusal is listed for this long, and with this many others.
	refusalsLast = 24 * time.Hour
	mostRefusals = 50
	// lockPatience is far more than any holder of the store's lock needs.
	lockPatience = 5 * time.Second
)

// Store holds the grants of one workspace, in three places below STATE/grants:
//
//	always/KEY.json   those that every toolset starts with
//	open/KEY-ID       the record of each open toolset, which holds a lock on it
//	refused/KEY.json  what was lately refused
//
// The file named lock is held to change any of them. It is no directory, since
// Landlock lets a command open, and so lock, every directory.
type Store struct {
	dir, root, key string
}

// NewStore returns the store of the workspace at root. It touches no file.
func NewStore(stateDir, root string) *Store {
	return &Store{dir: filepath.Join(stateDir, "grants"), root: root, key: hostpath.Key(root)}
}

func (s *Store) openDir() string     { return filepath.Join(s.dir, "open") }
func (s *Store) alwaysFile() string  { return filepath.Join(s.dir, "always", s.key+".json") }
func (s *Store) refusedFile() string { return filepath.Join(s.dir, "refused", s.key+".json") }

func (s *Store) locked(do func() error) error {
	if err := os.MkdirAll(s.openDir(), 0o700); err != nil {
		return cannotKeep(err)
	}
	lock, err := os.OpenFile(filepath.Join(s.dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return cannotKeep(err)
	}
	defer lock.Close()
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	if err := hostpath.Flock(ctx, int(lock.Fd())); err != nil {
		return fault.New(fault.Conflict, "Another process keeps %s locked", lock.Name()).WithHint("Try again.")
	}
	defer hostpath.Unlock(int(lock.Fd()))
	return do()
}

func cannotKeep(err error) error {
	return fault.Prefix("Cannot reach the grants", err).
		WithHint("No sandboxed command can. Outside a sandbox, set XDG_STATE_HOME to a directory that can be written.")
}

// list is the contents of a file in always or refused.
type list[T any] struct {
	Version   int    `json:"version"`
	Workspace string `json:"workspace"`
	Items     []T    `json:"items"`
}

func readList[T any](path string) ([]T, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var l list[T]
	if err == nil {
		err = json.Unmarshal(data, &l)
	}
	if err != nil {
		return nil, fault.New(fault.IO, "Cannot read %s: %w", path, err).WithHint("Repair it, or remove it.")
	}
	if l.Version != formatVersion {
		return nil, fault.New(fault.Unavailable, "%s has version %d, which this loomtools cannot read", path, l.Version).
			WithHint("Use the loomtools that wrote it, or remove it.")
	}
	return l.Items, nil
}

func writeList[T any](path, root string, items []T, durable bool) error {
	data, err := json.MarshalIndent(list[T]{formatVersion, root, items}, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(append(data, '\n'))
	if err == nil && durable {
		err = f.Sync()
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

// eachOpen visits the record of each open toolset, and removes those of the killed.
func (s *Store) eachOpen(visit func(*os.File) error) error {
	entries, err := os.ReadDir(s.openDir())
	if err != nil {
		return err
	}
	var errs []error
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), s.key+"-") {
			continue
		}
		path := filepath.Join(s.openDir(), entry.Name())
		if abandoned, err := hostpath.TryLock(path); err == nil {
			errs = append(errs, os.Remove(path), abandoned.Close())
			continue
		}
		f, err := os.OpenFile(path, os.O_RDWR, 0)
		if err == nil {
			err = errors.Join(visit(f), f.Close())
		}
		if !errors.Is(err, fs.ErrNotExist) { // it has just closed
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// Effect says what an order did.
type Effect struct {
	// Open is how many open toolsets it reached.
	Open int
	// Changed is false if it made no difference to any of them, nor to what is kept for always.
	Changed bool
}

// Apply gives an order to every toolset that is open on the workspace.
func (s *Store) Apply(order Order) (Effect, error) {
	var effect Effect
	err := s.locked(func() error {
		changed, err := s.updateAlways(order)
		if err != nil && order.Action == Allow {
			return err
		}
		effect.Changed = changed
		// A grant is taken from the open toolsets even if the file cannot be changed.
		return errors.Join(err, s.eachOpen(func(f *os.File) error {
			r, err := readRecord(f)
			if err != nil {
				return err
			}
			effect.Open++
			if !r.apply(order) {
				return nil
			}
			effect.Changed = true
			return r.write(f)
		}))
	})
	return effect, err
}

func (s *Store) updateAlways(order Order) (changed bool, err error) {
	keep := order.Action == Allow
	if keep && order.Source != Always {
		return false, nil
	}
	kept, err := readList[Grant](s.alwaysFile())
	if err != nil || slices.Contains(kept, order.Grant) == keep {
		return false, err
	}
	if keep {
		kept = append(kept, order.Grant)
	} else {
		kept = slices.DeleteFunc(kept, func(g Grant) bool { return g == order.Grant })
	}
	return true, writeList(s.alwaysFile(), s.root, kept, true)
}

// Refusal is something that a call wanted, and did not get.
type Refusal struct {
	Question
	Time time.Time `json:"time"`
}

func (s *Store) recentRefusals() []Refusal {
	refusals, _ := readList[Refusal](s.refusedFile()) // a damaged list starts again
	return slices.DeleteFunc(refusals, func(r Refusal) bool { return time.Since(r.Time) > refusalsLast })
}

func (s *Store) addRefusal(q Question) error {
	return s.locked(func() error {
		if !hostpath.Exists(s.refusedFile()) {
			hostpath.Sweep(filepath.Dir(s.refusedFile()), refusalsLast)
		}
		refusals := slices.DeleteFunc(s.recentRefusals(), func(r Refusal) bool { return r.Grant == q.Grant })
		refusals = append(refusals, Refusal{q, time.Now()})
		return writeList(s.refusedFile(), s.root, refusals[max(0, len(refusals)-mostRefusals):], false)
	})
}

// Report describes the grants of a workspace.
type Report struct {
	// Open is how many toolsets are open on it.
	Open    int
	Granted []Held
	// Denied lists what the user has said no to, and so is not asked about again.
	Denied  []Grant
	Waiting []Question
	// Refused is oldest first.
	Refused []Refusal
}

// Report gathers the grants of all the open toolsets, and those kept for always.
func (s *Store) Report() (Report, error) {
	var report Report
	err := s.locked(func() error {
		kept, err := readList[Grant](s.alwaysFile())
		if err != nil {
			return err
		}
		for _, g := range kept {
			report.Granted = append(report.Granted, Held{g, Always})
		}
		report.Refused = s.recentRefusals()
		return s.eachOpen(func(f *os.File) error {
			r, err := readRecord(f)
			report.add(r)
			return err
		})
	})
	return report, err
}

func (report *Report) add(r record) {
	report.Open++
	report.Granted = appendNew(report.Granted, r.Granted)
	report.Denied = appendNew(report.Denied, r.Denied)
	report.Waiting = appendNew(report.Waiting, r.Waiting)
}

// Outstanding returns the refusals that no grant has made good.
func (report Report) Outstanding() []Refusal {
	granted := record{Granted: report.Granted}
	return slices.DeleteFunc(slices.Clone(report.Refused), func(r Refusal) bool { return granted.covers(r.Grant) })
}

func appendNew[T comparable](list, more []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
