package box

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"time"
)

// loginPatience bounds the time that the user's profile may take.
const loginPatience = 3 * time.Second

// loginPath returns the directories in the PATH of the user's login shell, or none.
// The shell is asked once, inside the sandbox: commands may have written its profile.
func (b *Box) loginPath(ctx context.Context) []string {
	if known := b.loginDirs.Load(); known != nil {
		return *known
	}
	// The profile may print anything, so the answer is set off by NULs.
	fields := bytes.Split(b.askLoginShell(ctx, `/bin/sh -c 'printf "\0%s\0" "$PATH"'`), []byte{0})
	var dirs []string
	if len(fields) >= 3 {
		dirs = filepath.SplitList(string(fields[len(fields)-2]))
	}
	if ctx.Err() == nil {
		b.loginDirs.Store(&dirs)
	}
	return dirs
}

func (b *Box) askLoginShell(ctx context.Context, script string) (output []byte) {
	const maxOutput = 1 << 20
	ctx, cancel := context.WithTimeout(ctx, loginPatience)
	defer cancel()
	r, w, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer r.Close()
	// Version managers set themselves up only in an interactive shell.
	shell := cmp.Or(b.Policy().Env.Get("SHELL"), "bash")
	p, err := b.Start(ctx, Command{Args: []string{shell, "-l", "-i", "-c", script}, Dir: "/", Stdout: w})
	w.Close()
	if err != nil {
		return nil
	}
	go func() {
		select {
		case <-p.Exited():
		case <-ctx.Done():
			r.Close()
		}
		p.Stop() // and with it any agent that the profile started
	}()
	output, _ = io.ReadAll(io.LimitReader(r, maxOutput)) // what came before an error will do
	return output
}
