package cli

import "example.com/loomtools/internal/base/words"

// size is a flag that takes a number of bytes, such as 500M.
type size int64

func (s *size) Type() string { return "size" }

func (s *size) String() string {
	if *s == 0 {
		return ""
	}
	return words.Size(int64(*s))
}

func (s *size) Set(value string) error {
	n, err := words.ParseSize(value)
	*s = size(n)
	return err
}
