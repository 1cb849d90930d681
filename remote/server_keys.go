package remote

import (
	"container/list"
	"context"
	"crypto/sha256"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"example.com/loomtools/internal/base/fault"
)

const (
	// keptKeys is how many of its latest keys a session remembers.
	keptKeys = 20_000
	// keptReplyBytes bounds the replies that all sessions together keep for a repeat.
	keptReplyBytes = 32 << 20
	// maxRunning is how many requests with keys one session may have unfinished.
	maxRunning = 1024
)

type digest [16]byte

func digestOf(data []byte) digest {
	sum := sha256.Sum256(data)
	return digest(sum[:len(digest{})])
}

// task is the work that one key names.
type task struct {
	request digest
	cancel  context.CancelFunc
	done    chan struct{}
	// updates goes to whichever request is waiting, if any is.
	updates chan progress

	// These are set before done is closed. The mutex of replies then guards reply.
	failure *failure
	reply   []byte
	kept    *list.Element
}

// keys makes sure that the work that a key names is started once.
type keys struct {
	mu      sync.Mutex
	running map[digest]*task
	// finished has nil for a key whose client has said that it has the reply, or
	// cancelled it before it came.
	finished *simplelru.LRU[digest, *task]
}

func newKeys() *keys {
	finished, _ := simplelru.NewLRU[digest, *task](keptKeys, nil) // fails only on a bad size
	return &keys{running: make(map[digest]*task), finished: finished}
}

var errReplyGone = fault.New(fault.Conflict, "This request was made before, and its reply is no longer kept").
	WithHint("It was not run again. Check what it did before you repeat it.")

// join returns the task of a key. If there is none, fresh becomes it.
func (k *keys) join(key string, fresh *task) (*task, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	name := digestOf([]byte(key))
	known, found := k.running[name]
	if !found {
		known, found = k.finished.Get(name)
	}
	switch {
	case !found && len(k.running) >= maxRunning:
		return nil, fault.New(fault.Unavailable, "%d calls of this client are still running", maxRunning).
			WithHint("Wait for some, or cancel them.")
	case !found:
		k.running[name] = fresh
		return fresh, nil
	case known == nil:
		return nil, errReplyGone
	case known.request != fresh.request:
		return nil, fault.New(fault.Invalid, "This %s was used for another request", keyHeader).
			WithHint("Give each request a key of its own.")
	}
	return known, nil
}

func (k *keys) finish(key string, t *task) {
	k.mu.Lock()
	defer k.mu.Unlock()
	name := digestOf([]byte(key))
	delete(k.running, name)
	k.finished.Add(name, t)
}

// cancel stops a key's work, or keeps it from starting if its request is still on the way.
func (k *keys) cancel(key string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	name := digestOf([]byte(key))
	if t := k.running[name]; t != nil {
		t.cancel()
	} else if !k.finished.Contains(name) {
		k.finished.Add(name, nil)
	}
}

// forgetReplies drops the replies that the client has received, and keeps their keys.
func (k *keys) forgetReplies(kept *replies, received []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, key := range received {
		name := digestOf([]byte(key))
		if t, _ := k.finished.Peek(name); t != nil {
			kept.drop(t)
			k.finished.Add(name, nil)
		}
	}
}

// replies bounds the memory of the replies that are kept. The oldest go first, and
// the newest stays whatever its size.
type replies struct {
	mu     sync.Mutex
	budget int
	size   int
	order  list.List
}

// taskSize is about what a task takes beside its reply.
const taskSize = 512

func (r *replies) keep(t *task, reply []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t.reply = reply
	t.kept = r.order.PushBack(t)
	r.size += taskSize + len(reply)
	for r.size > r.budget && r.order.Len() > 1 {
		oldest, _ := r.order.Front().Value.(*task)
		r.remove(oldest)
	}
}

func (r *replies) get(t *task) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return t.reply
}

func (r *replies) drop(t *task) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remove(t)
}

func (r *replies) remove(t *task) {
	if t.kept == nil {
		return
	}
	r.order.Remove(t.kept)
	r.size -= taskSize + len(t.reply)
	t.kept, t.reply = nil, nil
}
