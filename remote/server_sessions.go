package remote

import (
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"example.com/loomtools"
	"example.com/loomtools/internal/base/fault"
)

const (
	maxSessions = 256
	maxNameSize = 256 // of a client's name, and of a key
)

var errSessionGone = fault.New(fault.Unavailable, "The session has ended, and its jobs with it").
	WithHint("Send the request without " + sessionHeader + " to begin another.")

// session is what the server keeps for one client.
type session struct {
	id, client string
	tools      *loomtools.Toolset
	keys       *keys

	// These are guarded by the mutex of sessions.
	users   int
	lastUse time.Time
	expiry  *time.Timer
}

type sessions struct {
	open func() (*loomtools.Toolset, error)
	idle time.Duration

	mu       sync.Mutex
	byClient map[string]*session
	closed   bool
	ending   sync.WaitGroup
}

// use runs do with a client's session, which does not expire meanwhile. If id is
// given, it must be that very session: another would not know the client's keys.
func (s *sessions) use(client, id string, do func(*session) error) error {
	current, err := s.enter(client, id)
	if err != nil {
		return err
	}
	defer s.leave(current)
	return do(current)
}

func (s *sessions) enter(client, id string) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	current := s.byClient[client]
	switch {
	case s.closed:
		return nil, fault.New(fault.Unavailable, "The server is stopping")
	case id != "" && (current == nil || current.id != id):
		return nil, errSessionGone
	case current != nil:
		current.users++
		return current, nil
	case len(client) > maxNameSize:
		return nil, fault.New(fault.Invalid, "%s is longer than %d bytes", clientHeader, maxNameSize)
	case len(s.byClient) >= maxSessions:
		return nil, fault.New(fault.Unavailable, "The server has %d clients already", maxSessions).
			WithHint("Close one, or wait until an idle one expires.")
	}
	tools, err := s.open()
	if err != nil {
		return nil, err
	}
	current = &session{id: rand.Text(), client: client, tools: tools, keys: newKeys(), users: 1}
	current.expiry = time.AfterFunc(s.idle, func() { s.expire(current) })
	s.byClient[client] = current
	return current, nil
}

func (s *sessions) leave(current *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	current.users--
	current.lastUse = time.Now()
}

func (s *sessions) expire(current *session) {
	s.mu.Lock()
	left := s.idle - time.Since(current.lastUse)
	if current.users > 0 {
		left = s.idle
	}
	var ended bool
	if left <= 0 {
		ended = s.remove(current)
	} else if s.byClient[current.client] == current {
		current.expiry.Reset(left)
	}
	s.mu.Unlock()
	if ended {
		_ = s.finish(current) // nobody is left to tell
	}
}

func (s *sessions) end(current *session) error {
	s.mu.Lock()
	ended := s.remove(current)
	s.mu.Unlock()
	if !ended {
		return nil
	}
	return s.finish(current)
}

// remove needs the mutex. If it returns true, the caller must call finish.
func (s *sessions) remove(current *session) bool {
	if s.byClient[current.client] != current {
		return false
	}
	delete(s.byClient, current.client)
	current.expiry.Stop()
	s.ending.Add(1)
	return true
}

func (s *sessions) finish(current *session) error {
	defer s.ending.Done()
	return current.tools.Close()
}

func (s *sessions) closeAll() error {
	s.mu.Lock()
	s.closed = true
	var all []*session
	for _, current := range s.byClient {
		s.remove(current)
		all = append(all, current)
	}
	s.mu.Unlock()
	errs := make([]error, len(all))
	var closing sync.WaitGroup
	for i, current := range all {
		closing.Go(func() { errs[i] = s.finish(current) })
	}
	closing.Wait()
	s.ending.Wait()
	return errors.Join(errs...)
}
