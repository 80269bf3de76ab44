package reports

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/workloads/result"
	rt "github.com/mqbench/mqbench/workloads/result/resulttest"
)

// inspector shows each report in a wide and a narrow frame, and writes down how they were laid out.
const inspector = `<!doctype html><link rel="icon" href="data:,"><body><script>
const frames = ["one", "fifty", "hostile", "system"].flatMap(name => [1200, 390].map(width =>
  document.body.appendChild(Object.assign(document.createElement("iframe"), {name, width, src: name}))));
onload = () => document.body.textContent = JSON.stringify(frames.map(frame => {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  all("details").forEach(panel => panel.open = true);
  const outside = (text, svg) => {
    const a = text.getBoundingClientRect(), b = svg.getBoundingClientRect();
    return a.left < b.left - 2 || a.right > b.right + 2 || a.top < b.top - 2 || a.bottom > b.bottom + 2;
  };
  return {
    Name: frame.name, Width: +frame.width, First: page.querySelector("section h1").textContent,
    Overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    Charts: all("svg").filter(svg => svg.getBoundingClientRect().height > 100 && svg.querySelector("path")).length,
    Clipped: all("svg text").filter(text => outside(text,
	text.closest(".map g")?.firstChild ?? text.ownerSVGElement)).map(text => text.textContent),
    Active: all("img, script, a, iframe, object").length + frame.contentWindow.performance.getEntriesByType("resource").length,
    Queue: page.querySelector(".consumers td")?.textContent,
  };
}));
</script>`

func TestPageInBrowser(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("MQBENCH_REQUIRE_BROWSER") == "1" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("needs chromium on PATH")
	}
	var runs []result.Run
	for i := range 50 {
		runs = append(runs, rt.Run(fmt.Sprintf("batch=%d consumers=%d prefetch=%d", 1+i/25, 1+i/5%5, 1+i%5), float64(1000+100*i),
			time.Duration(1+i)*ms))
	}
	// Each cell has three charts over time, beside one of percentiles and two for each row of the sweep.
	// A system has a map, and two charts for each of its four weakest queues.
	want := map[string]struct {
		file   *result.File
		charts int
	}{"one": {troubled(), 4}, "fifty": {rt.File(runs...), 155}, "hostile": {hostile(), 12}, "system": {hostileShop(200), 10}}
	pages := map[string]string{"/": inspector}
	for name, w := range want {
		pages["/"+name] = render(t, "html", w.file)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if pages[r.URL.Path] == "" {
			t.Errorf("a page asked for %s", r.URL)
		}
		_, _ = io.WriteString(w, pages[r.URL.Path])
	}))
	defer server.Close()

	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(), "--dump-dom", server.URL,
	}
	if os.Geteuid() == 0 {
		args = slices.Insert(args, 0, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	dom, err := exec.CommandContext(ctx, chromium, args...).Output()
	if err != nil {
		t.Fatal(err)
	}
	var frames []struct {
		Name, First, Queue              string
		Width, Overflow, Charts, Active int
		Clipped                         []string
	}
	written := html.UnescapeString(regexp.MustCompile(`\[\{"Name".*\}\]`).FindString(string(dom)))
	if err := json.Unmarshal([]byte(written), &frames); err != nil || len(frames) != 2*len(want) {
		t.Fatalf("%v in %s", err, dom)
	}
	for _, got := range frames {
		w := want[got.Name]
		if got.Charts != w.charts || got.Overflow > 0 || got.Active > 0 || len(got.Clipped) > 0 {
			t.Errorf("want %d charts that fit and only text, got %+v", w.charts, got)
		}
		if consumers := w.file.Runs[0].Consumers; consumers != nil && got.Queue != consumers[0].Queue {
			t.Errorf("%s shows the queue %q", got.Name, got.Queue)
		}
		if headline := text.Printable(newReport(w.file).verdict.Headline); got.First != headline {
			t.Errorf("%s opens with %q, want %q", got.Name, got.First, headline)
		}
	}
}
