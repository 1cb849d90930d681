package review_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/tool"
)

func TestTheTimelineFollowsAlong(t *testing.T) {
	testkit.Need(t, "git")
	testkit.NeedSupervisor(t)
	s := newSite(t, map[string]string{"a": "one\n"}, loomtools.Options{})
	b := s.browse("")
	b.await(".empty:not([hidden])", "Nothing has changed yet")

	testkit.OK[any](t, s.agent, "edit_file", args{"path": "a", "old_str": "one", "new_str": "two\nthree"})
	b.await("#entry-1", "edit_file", strings.ToLower(s.agent.ID()[:6]))
	b.want("#entry-1 .files", "Ma+2−1")
	s.sh("git init -q; git add a; git -c user.name=n -c user.email=n@example.com commit -qm first; git branch side")
	s.sh("git branch -D side")
	b.await(".entry:first-child", "git branch -D side", "git lost", "side")

	for i := range 120 {
		testkit.OK[any](t, s.agent, "write_file", args{"path": "b", "content": fmt.Sprint(i)})
	}
	b.await(".entry:first-child", "#123")
	if shown := b.eval(all(".entry") + ".length"); shown == "123" {
		t.Error("all the entries were fetched at once")
	}
	b.until("every entry, in order", func() bool {
		b.eval("scrollTo(0, 0), requestAnimationFrame(() => setTimeout(() => scrollTo(0, 1e6)))")
		time.Sleep(100 * time.Millisecond)
		return b.eval(all(".entry")+".filter((node, i) => node.id == `entry-${123 - i}`).length") == "123"
	})
}

func picture(t *testing.T, width int) string {
	var data bytes.Buffer
	testkit.Must(t, png.Encode(&data, image.NewGray(image.Rect(0, 0, width, 1))))
	return data.String()
}

func TestChanges(t *testing.T) {
	s := newSite(t, map[string]string{
		".gitignore": ".env\n",
		".env":       "KEY=old-secret\n",
		"main.go":    "package main\r\n\r\nvar limit = 10 // of tries\r\n",
		"go.sum":     "one\n",
		"logo.png":   picture(t, 3),
		"new.png":    picture(t, 5),
	}, loomtools.Options{})
	testkit.OK[any](t, s.agent, "edit_file", args{"path": "main.go", "old_str": "limit", "new_str": "most"})
	s.sh("echo KEY=new-secret > .env; echo two > go.sum; cp new.png logo.png; seq 3000 > huge; touch gone")
	s.sh("rm gone")
	b := s.browse("#changes")
	b.want(".card summary .path", ".env|go.sum|huge|logo.png|main.go")
	b.want("details:not([open]) .path", "go.sum|huge")
	const source = `[id="file-main.go"] `
	b.want(source+"mark", "limit|most")
	b.want(source+".ins .keyword, "+source+".ins .constant, "+source+".ins .comment", "var|10|// of tries")
	b.until("both pictures", func() bool { return b.eval(all("figure img")+".map((img) => img.naturalWidth)") == "3,5" })

	if strings.Contains(b.text("body"), "-secret") {
		t.Error("an ignored file shows unasked")
	}
	b.click(".reveal")
	b.await(`[id="file-.env"]`, "old-secret", "new-secret")

	b.press("s")
	b.want(source+".split tr:last-child td", "3|var limit = 10 // of tries|3|var most = 10 // of tries")
	b.click(`[id="file-huge"] summary`)
	b.click(`[id="file-huge"] .more`)
	b.await(`[id="file-huge"] tr:last-child`, "3000")

	b.do(chromedp.EmulateViewport(360, 700))
	if overflow := b.eval("document.documentElement.scrollWidth > innerWidth"); overflow != "false" {
		t.Error("the page is wider than a narrow window")
	}
	b.visit("#changes?since=1&until=1")
	b.want(".card summary .path", "main.go")
	b.visit("#changes?since=3")
	b.want(".card summary", "Dgone")
}

func TestUndoing(t *testing.T) {
	s := newSite(t, map[string]string{"a": "0", "b": "0"}, loomtools.Options{})
	s.sh("printf 1 > a; printf 1 > b")
	s.sh("printf 2 > c")
	b := s.browse("")

	// An entry, by the keyboard alone. The preview changes nothing.
	b.await("#entry-1")
	b.press("jju")
	b.await("dialog[open]", "Undo #1", "ais restored", "bis restored")
	s.wantFiles("a", "1", "b", "1")
	b.press("\t\r")
	b.await("#entry-1.undone")
	s.wantFiles("a", "0", "b", "0", "c", "2")

	b.click(".take-back")
	b.confirm("Take back the undo #3")
	s.wantFiles("a", "1", "b", "1", "c", "2")
	b.await("#entry-1:not(.undone)")

	// One file, which the person has changed since.
	testkit.Write(t, s.agent.Root(), map[string]string{"a": "mine"})
	b.visit("#changes?since=1&until=1")
	b.click("#file-a .undo")
	b.await("dialog[open]", "has changed a since", "would overwrite that newer work")
	b.click("dialog .force")
	b.await("dialog .confirm", "Overwrite")
	s.wantFiles("a", "mine")
	b.confirm()
	s.wantFiles("a", "0", "b", "1")
	b.click(".take-back")
	b.confirm("Take back")
	s.wantFiles("a", "mine")

	// All since a point, while the agent goes on.
	s.sh("printf 3 > d")
	b.visit("#changes?since=7")
	b.await(".undo-all", "since #7")
	b.click(".undo-all")
	b.await("dialog[open]", "dis removed")
	s.sh("printf 4 > e")
	b.click("dialog .confirm")
	b.await("dialog[open]", "Something changed")
	s.wantFiles("d", "3", "e", "4")
	b.confirm("eis removed")
	s.wantFiles("a", "mine", "c", "2", "d", "", "e", "")
}

func TestPermissions(t *testing.T) {
	neverAnswers := func(ctx context.Context, _ loomtools.Question) (loomtools.Answer, error) {
		<-ctx.Done()
		return loomtools.No, ctx.Err()
	}
	s := newSite(t, nil, loomtools.Options{Ask: neverAnswers})
	b := s.browse("#permissions")
	b.await(".empty", "Nothing is granted")
	read := func(dir string) <-chan tool.Outcome {
		done := make(chan tool.Outcome, 1)
		go func() { done <- testkit.Call(t.Context(), s.agent, "read_file", args{"path": dir + "/f"}) }()
		b.await("#list-waiting", dir)
		b.want("#waiting", "1")
		return done
	}
	// A row grants nothing at the moment that it is drawn, so this may take several clicks.
	press := func(selector string) {
		b.await(selector)
		b.until("taken "+selector, func() bool {
			b.eval(all(selector) + "[0]?.click()")
			time.Sleep(500 * time.Millisecond)
			return b.text(selector) == ""
		})
	}
	first, second := testkit.Dir(t, map[string]string{"f": "far"}), testkit.Dir(t, map[string]string{"f": "far"})

	done := read(first)
	press("#list-waiting .allow")
	testkit.Contains(t, (<-done).Text, "far")
	b.await("#list-granted", first, "for now")
	press("#list-granted .revoke")
	b.want("#list-granted", "")

	done = read(second)
	press("#list-waiting .deny")
	if outcome := <-done; outcome.OK() {
		t.Error("it was read although denied")
	}
	b.want("#list-waiting", "")
	press("#list-denied .always")
	b.await("#list-granted", second, "always")
	testkit.OK[any](t, s.agent, "read_file", args{"path": second + "/f"})
}

func TestNamesCommandsAndContentsStayText(t *testing.T) {
	const markup = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>`
	const svg = `<svg xmlns="http://www.w3.org/2000/svg" onload="top.ran=1"></svg>`
	s := newSite(t, nil, loomtools.Options{})
	s.sh("echo '" + markup + "' > page.html; echo '" + svg + "' | tee a.svg > b.png")
	testkit.OK[any](t, s.agent, "write_file", args{"path": "<b>x\n\u202egnp.exe", "content": "if admin \u2066{\n"})
	b := s.browse("")
	b.await(".command", markup)
	b.await(".path", "<b>x␊⟨U+202E⟩gnp.exe")
	b.visit("#changes")
	b.await(".diff", markup, svg, "if admin ⟨U+2066⟩{")
	if got := b.eval(`window.ran + " " + ` + all("main :is(img, script, svg, b, iframe)") + ".length"); got != "undefined 0" {
		t.Errorf("ran, and elements: %s", got)
	}
	const parse = `(() => { try { document.body.innerHTML = "<b>" } catch (error) { return error.name } })()`
	if got := b.eval(parse); got != "TypeError" {
		t.Errorf("the policy lets the page parse HTML: %s", got)
	}
}
