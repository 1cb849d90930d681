package budget

import (
	"context"
	"strings"
	"testing"
	"time"
)

// isFull reports whether nothing is left of a pool.
func isFull(p *Pool) bool {
	if !p.taken.TryAcquire(1) {
		return true
	}
	p.taken.Release(1)
	return false
}

func TestShares(t *testing.T) {
	p := newPool(100, 10)
	giveBack, err := p.Take(t.Context(), 1000)
	if err != nil || !isFull(p) {
		t.Fatalf("a share larger than the pool: %v", err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := p.Take(cancelled, 10); err != nil {
		t.Errorf("a small share waited: %v", err)
	}
	if _, err := p.Take(cancelled, 11); err == nil {
		t.Error("a large share did not wait")
	}
	giveBack()
	if isFull(p) {
		t.Error("the share was not given back")
	}
}

func TestAModestShareDoesNotQueueBehindLargeOnes(t *testing.T) {
	p := newPool(100, 10).withReserve(30, 20)
	if _, err := p.Take(t.Context(), 100); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	giveBack, err := p.Take(ctx, 20)
	if err != nil {
		t.Fatalf("it waited for the large one: %v", err)
	}
	if p.reserve.TryAcquire(11) {
		t.Error("it was not counted")
	}
	giveBack()
	if !isFull(p) || !p.reserve.TryAcquire(30) {
		t.Error("it did not go back to the reserve")
	}
}

func TestAShareLastsUntilTheReply(t *testing.T) {
	p := newPool(100, 10)
	ctx, replied := UntilReplied(t.Context())
	take := func() {
		giveBack, err := p.Take(ctx, 100)
		if err != nil {
			t.Fatal(err)
		}
		giveBack()
	}
	take()
	take() // as a call that is tried again does
	if !isFull(p) {
		t.Error("the share ended with the tool")
	}
	replied()
	if isFull(p) {
		t.Error("the share outlasted the reply")
	}
	take()
	if isFull(p) {
		t.Error("a share that ended after the reply was kept")
	}
}

func TestABodyOfUnknownSizeKeepsOnlyWhatItNeeds(t *testing.T) {
	p := newPool(100, 10)
	_, giveBack, err := p.ReadAll(t.Context(), strings.NewReader(strings.Repeat("x", 30)), -1, 100, 1)
	if err != nil || !p.taken.TryAcquire(70) || !isFull(p) {
		t.Fatalf("it does not hold exactly its size: %v", err)
	}
	giveBack()
	if !p.taken.TryAcquire(30) || !isFull(p) {
		t.Error("it did not give back exactly its size")
	}
}
