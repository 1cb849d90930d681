package budget

import (
	"bytes"
	"context"
	"io"
)

// ReadAll reads up to limit bytes that come over a network. It takes a share of
// copies times their size, but only once they prove to be more than is free, so
// that a slow sender of little holds nobody up. declared is negative if unknown.
// giveBack must be called even if there is an error.
func (p *Pool) ReadAll(
	ctx context.Context, r io.Reader, declared, limit, copies int64,
) (data []byte, giveBack func(), err error) {
	var read bytes.Buffer
	nothing := func() {}
	small := min(p.free/copies, limit)
	n, err := read.ReadFrom(io.LimitReader(r, small))
	if err != nil || n < small {
		return read.Bytes(), nothing, err
	}
	expected := limit
	if declared >= 0 {
		expected = min(declared, limit)
	}
	giveBack, keepOnly, err := p.take(ctx, copies*expected)
	if err != nil {
		return nil, nothing, err
	}
	read.Grow(int(max(min(declared, limit), 0)))
	_, err = read.ReadFrom(io.LimitReader(r, limit-n))
	keepOnly(copies * int64(read.Len())) // the work that follows may take long
	return read.Bytes(), giveBack, err
}
