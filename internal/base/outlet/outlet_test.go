package outlet

import (
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestAReaderIsGivenUpOnOnlyWhenItIsTimeToStopAndItTakesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, pipe := io.Pipe()
		defer reader.Close()
		stopping := make(chan struct{})
		w := New(pipe, stopping)
		results := make(chan error, 3)
		write := func() {
			_, err := w.Write(make([]byte, 10*step))
			results <- err
		}
		go write()
		time.Sleep(time.Hour)
		close(stopping)
		for range 10 {
			time.Sleep(patience * 3 / 4)
			if _, err := io.CopyN(io.Discard, reader, step); err != nil {
				t.Fatal(err)
			}
		}
		if err := <-results; err != nil {
			t.Errorf("a slow reader: %v", err)
		}
		go write()
		go write()
		for range 2 {
			if err := <-results; !errors.Is(err, ErrStalled) {
				t.Errorf("a reader that has stopped: %v", err)
			}
		}
	})
}
