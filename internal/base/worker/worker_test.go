package worker

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"
)

var (
	patient   = NewTask("patient", Limits{Memory: 64 << 20, Time: time.Minute, Workers: 1}, obey)
	impatient = NewTask("impatient", Limits{Memory: 64 << 20, Time: 300 * time.Millisecond, Workers: 1}, obey)
)

func init() {
	patient.Serve()
	impatient.Serve()
}

func obey(order string, data *os.File) string {
	text, _ := io.ReadAll(data)
	switch order {
	case "grow":
		var held [][]byte
		for range 256 {
			held = append(held, make([]byte, 1<<20))
		}
		time.Sleep(time.Minute)
		runtime.KeepAlive(held)
	case "hang":
		time.Sleep(time.Minute)
	case "panic":
		panic(order)
	}
	return order + " " + string(text)
}

func TestAWorkerAnswers(t *testing.T) {
	got, err := patient.Run(t.Context(), "echo", strings.NewReader("\xff data"))
	if got != "echo \xff data" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestEachOverloadIsNamed(t *testing.T) {
	for _, c := range []struct {
		task  *Task[string, string]
		order string
		want  error
	}{{patient, "grow", ErrMemory}, {patient, "panic", ErrCrashed}, {impatient, "hang", ErrTime}} {
		if _, err := c.task.Run(t.Context(), c.order, nil); !errors.Is(err, c.want) || !IsOverload(err) {
			t.Errorf("%s: %v", c.order, err)
		}
	}
}

// cancelling is data that cancels the run once the worker has been started.
type cancelling struct{ cancel context.CancelFunc }

func (c cancelling) Read([]byte) (int, error) {
	c.cancel()
	return 0, io.EOF
}

func TestCancellingFreesTheTurn(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := patient.Run(ctx, "hang", cancelling{cancel}); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if _, err := patient.Run(t.Context(), "echo", nil); err != nil {
		t.Error(err)
	}
}
