package budget

import (
	"context"
	"sync"
)

// Credit bounds work whose size is known only once it has been done. Such work
// starts only while the credit is not overdrawn, and is charged afterwards.
type Credit struct {
	limit int64

	mu     sync.Mutex
	owed   int64
	repaid chan struct{} // nil unless it is overdrawn; closed when it no longer is
}

// Writes is for the old and new contents of files, from a write's plan to the end of its
// call. A call holds them while it waits for approval or for diagnostics.
var Writes = &Credit{limit: 128 << 20}

// Overdrawn returns nil if work may start, and otherwise a channel to wait on before asking again.
func (c *Credit) Overdrawn() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.repaid
}

// Account is what one call owes.
type Account struct {
	credit *Credit
	owed   int64
}

type accountKey struct{}

// Open gives the call under ctx an account, which the caller must set to 0 when the call ends.
func (c *Credit) Open(ctx context.Context) (context.Context, *Account) {
	account := &Account{credit: c}
	return context.WithValue(ctx, accountKey{}, account), account
}

// AccountOf returns the account of a call, or nil if it has none.
func AccountOf(ctx context.Context) *Account {
	account, _ := ctx.Value(accountKey{}).(*Account)
	return account
}

// Owe replaces what the call owes. It never waits, and does nothing to a nil account.
func (a *Account) Owe(bytes int64) {
	if a == nil {
		return
	}
	c := a.credit
	c.mu.Lock()
	defer c.mu.Unlock()
	c.owed += bytes - a.owed
	a.owed = bytes
	switch isOverdrawn := c.owed > c.limit; {
	case isOverdrawn && c.repaid == nil:
		c.repaid = make(chan struct{})
	case !isOverdrawn && c.repaid != nil:
		close(c.repaid)
		c.repaid = nil
	}
}
