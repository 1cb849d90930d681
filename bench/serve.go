package main

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// serveBare is the least that a Go server could do for the same request.
func serveBare(address, reply string) {
	check(http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, reply) // the client checks what it gets
	})))
}

func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

func (b *bench) serve() {
	const clients, each = 256, 100
	hit := `{"title":"A title of the usual length","link":"https://example.com/a/page","snippet":"` +
		strings.Repeat("some words ", 15) + `"}`
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"organic":[`+strings.Repeat(hit+",", 4)+hit+`]}`) // the client checks what it gets
	}))
	defer provider.Close()
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}, Timeout: time.Minute}
	post := func(address string) (string, error) {
		query := strings.NewReader(`{"query":"some words"}`)
		req := must(http.NewRequest(http.MethodPost, "http://"+address+"/proxy/cse", query))
		req.Header.Set("Authorization", "Bearer bench")
		resp, err := web.Do(req)
		if err != nil {
			return "", err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		return string(body), err
	}
	launch := func(address string, args ...string) (cmd *exec.Cmd, reply string) {
		cmd = exec.Command(args[0], append(args[1:], address)...)
		cmd.Env = []string{
			"LOOM_SERVER_TOKEN=bench",
			"SERPER_API_KEY=bench",
			"SERPER_URL=" + provider.URL,
			"HOME=" + b.scratch,
		}
		check(cmd.Start())
		for tries := 0; reply == "" && tries < 100; tries++ {
			time.Sleep(50 * time.Millisecond)
			reply, _ = post(address)
		}
		expect(strings.Contains(reply, `"rank":5`), "the server answered %q", reply)
		return cmd, reply
	}
	oursAt, bareAt := freeAddress(), freeAddress()
	ours, reply := launch(oursAt, b.binary, "serve", "--rate-limit", "0", "--listen")
	defer ours.Process.Kill() //nolint:errcheck // the run is over
	bare, _ := launch(bareAt, must(os.Executable()), "-bare-server", reply)
	defer bare.Process.Kill() //nolint:errcheck // the run is over
	load := func(address string) func() time.Duration {
		return timing(func() {
			var all sync.WaitGroup
			for range clients {
				all.Go(func() {
					for range each {
						expect(must(post(address)) == reply, "a wrong reply")
					}
				})
			}
			all.Wait()
		})
	}
	race(2, load(oursAt))
	early := mebibytes(ours.Process.Pid, "VmHWM")
	f := race(7, load(oursAt), load(bareAt))
	b.row("25,600 cached searches from 256 clients, none failing", f[0], f[1], "bare `net/http`", 2)
	b.row("Peak memory after 280,000", mebibytes(ours.Process.Pid, "VmHWM"), early, "after 77,000", 1.2)
}
