package review_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"example.com/loomtools/internal/testkit"
)

// browser is a headless Chromium that shows a site's page.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func (s *site) browse(fragment string) *browser {
	t := s.t
	t.Helper()
	testkit.Need(t, "chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"),
		chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.WindowSize(1280, 900),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	if os.Geteuid() == 0 { // it does not start as root otherwise
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopBrowser)
	ctx, stopTab := chromedp.NewContext(ctx)
	t.Cleanup(stopTab)
	b := &browser{t, ctx}
	testkit.Must(t, chromedp.Do(ctx, chromedp.Navigate(s.page.TicketURL()+fragment)))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	testkit.Must(b.t, chromedp.Do(ctx, steps...))
}

func (b *browser) eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	testkit.Must(b.t, err)
	return value
}

func all(selector string) string {
	quoted, _ := json.Marshal(selector)
	return fmt.Sprintf("[...document.querySelectorAll(%s)]", quoted)
}

// text joins the text of all that a selector matches.
func (b *browser) text(selector string) string {
	return b.eval(all(selector) + `.map((node) => node.textContent).join("|")`)
}

func (b *browser) until(what string, holds func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(30 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("the page never had %s:\n%s", what, b.text("body"))
		}
	}
}

func (b *browser) await(selector string, parts ...string) {
	b.t.Helper()
	b.until(fmt.Sprintf("%s with %q", selector, parts), func() bool {
		text := b.text(selector)
		for _, part := range parts {
			if !strings.Contains(text, part) {
				return false
			}
		}
		return b.eval(all(selector)+".length") != "0"
	})
}

func (b *browser) want(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("%s as %q", selector, text), func() bool { return b.text(selector) == text })
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.await(selector)
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b *browser) press(keys string) { b.do(chromedp.KeyEvent(keys)) }

func (b *browser) visit(fragment string) { b.eval(fmt.Sprintf("location.hash = %q", fragment)) }

// confirm goes through with the undo that is previewed.
func (b *browser) confirm(preview ...string) {
	b.t.Helper()
	b.await("dialog[open]", preview...)
	b.click("dialog .confirm")
	b.want("dialog[open]", "")
}
