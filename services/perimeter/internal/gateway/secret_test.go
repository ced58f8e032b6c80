package gateway

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bailey-runtime/bailey/schemas/egress"
	"github.com/bailey-runtime/bailey/schemas/manifest"
)

func TestASecretGoesOnlyToItsHosts(t *testing.T) {
	seen := make(chan string, 1)
	r := newRig(t, false, func(_ http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		seen <- strings.Join([]string{r.Header.Get("X-Api-Key"), r.Header.Get("X-Other"), user, password, r.URL.RawQuery}, " ")
	})
	r.bind("KEY", realKey, "a.test:PORT")
	r.bind("KEY_2", "another-made-up-key", "b.test:PORT")
	r.open(twoHosts)
	one, two := placeholder("KEY"), placeholder("KEY_2")
	for host, want := range map[string][]string{
		"a.test": {"Bearer " + realKey, two, "git", realKey, one},
		"b.test": {"Bearer " + one, "another-made-up-key", "git", one, one},
	} {
		request := r.request("GET", "https://"+host+":PORT/?"+one, "", "X-Api-Key", "Bearer "+one, "X-Other", two)
		request.SetBasicAuth("git", one)
		r.wants(send(r.client(true), request), 200, "")
		if got := <-seen; got != strings.Join(want, " ") {
			t.Errorf("%s saw %s", host, got)
		}
	}
	r.charge(2)
	events, err := json.Marshal([]any{r.allowed, r.charged})
	if text := string(events); err != nil || strings.Contains(text, "made-up") || !strings.Contains(text, `"secrets":["KEY"]`) {
		t.Errorf("the record is %s, %v", text, err)
	}
}

func TestASecretLeavesTheMachineOnlyInsideTLS(t *testing.T) {
	r := newRig(t, true, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("X-Key") == realKey) })
	r.bind("KEY", realKey, "*.test:PORT")
	r.open("grant: {network: Allowlist}\negress: ['*.test:PORT']\nhosts: ['a.test:127.0.0.1']")
	r.wants(r.do("GET", "http://a.test:PORT/", "", "X-Key", placeholder("KEY")), 200, "true")
	r.wants(r.do("GET", "http://far.test:PORT/", "", "X-Key", placeholder("KEY")), 403, "secret_in_cleartext")
	far := policy{manifest: manifest.Manifest{Edge: manifest.Edge{Hosts: r.config.Manifest.Hosts}}}
	far.manifest.Hosts[0].Addr = far.manifest.Hosts[0].Addr.Prev().Prev()
	if far.local(egress.Destination{Name: "a.test", Port: 80}) {
		t.Errorf("%v counts as this machine", far.manifest.Hosts)
	}
}

func TestAnEchoIsMasked(t *testing.T) {
	r := newRig(t, false, func(w http.ResponseWriter, r *http.Request) {
		_, key, _ := r.BasicAuth()
		text := strings.Join([]string{key, url.QueryEscape(key), strings.ReplaceAll(key, "/", `\/`), r.Header.Get("Authorization")}, " ")
		w.Header().Set("X-Echo", text)
		w.Header().Set("Trailer", "X-Tail")
		defer w.Header().Set("X-Tail", text)
		switch encoding := r.URL.RawQuery; encoding {
		case "gzip", "br":
			w.Header().Set("Content-Encoding", encoding)
			zipped := gzip.NewWriter(w)
			fmt.Fprint(zipped, text)
			zipped.Close()
		default:
			for _, b := range []byte(text) {
				_, _ = w.Write([]byte{b})
				_ = http.NewResponseController(w).Flush()
			}
		}
	})
	r.bind("KEY", realKey, "a.test:PORT")
	r.open(twoHosts)
	ask := func(query string) answer {
		request := r.request("GET", "https://a.test:PORT/?"+query, "", "Accept-Encoding", "gzip, br")
		request.SetBasicAuth("git", placeholder("KEY"))
		return send(r.client(false), request)
	}
	encoded := base64.StdEncoding.EncodeToString([]byte("git:" + realKey))
	for _, query := range []string{"", "gzip"} {
		got := ask(query)
		for _, text := range []string{got.body, got.header.Get("X-Echo"), got.tail.Get("X-Tail")} {
			if !strings.Contains(text, "Basic") || strings.Contains(text, "made") || strings.Contains(text, "AbCd") || strings.Contains(text, encoded[12:20]) {
				t.Errorf("%q: the box got %q", query, text)
			}
		}
	}
	r.wants(ask("br"), 502, "compressed")
}

func TestMaskingIsTheSameHoweverAStreamIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	m := mask{[]byte("abcabcxy"), []byte("cxyzzzzzzzz"), []byte("zzabcabcxyzz")}
	pieces := []string{"abcabcxy", "abc", "a", "zzzzzzzz", "zz", " ", "\n", "*", "cxy"}
	for range 3000 {
		var text []byte
		for range random.IntN(12) {
			text = append(text, pieces[random.IntN(len(pieces))]...)
		}
		var got bytes.Buffer
		w := m.writer(&got)
		for rest := text; len(rest) > 0; {
			n := 1 + random.IntN(min(len(rest), 9))
			_, err := w.Write(rest[:n])
			must(t, err)
			rest = rest[n:]
		}
		must(t, w.Close())
		want := bytes.Clone(text)
		for _, form := range m {
			for at := range text {
				for i := 0; i < len(form) && bytes.HasPrefix(text[at:], form); i++ {
					want[at+i] = '*'
				}
			}
		}
		if !bytes.Equal(got.Bytes(), want) {
			t.Fatalf("%q became %q", text, &got)
		}
	}
}

type cuts []int

func (c *cuts) Write(p []byte) (int, error) {
	*c = append(*c, len(p))
	return len(p), nil
}

func TestAGuessAtASecretLearnsNothingFromWhereItIsCut(t *testing.T) {
	cut := func(guess string) (c cuts) {
		w := spellings(realKey).writer(&c)
		_, err := w.Write([]byte("line\n" + strings.Repeat("-", 500) + guess))
		must(t, errors.Join(err, w.Close()))
		return c
	}
	for n := range len(realKey) {
		if right, wrong := cut(realKey[:n]), cut(strings.Repeat("#", n)); !slices.Equal(right, wrong) {
			t.Errorf("%d right bytes are cut as %v, and wrong ones as %v", n, right, wrong)
		}
	}
}

func TestAnEchoCannotBeFetchedInHalves(t *testing.T) {
	r := newRig(t, false, func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(r.Header.Get("X-Key")))
	})
	r.bind("KEY", realKey, "a.test:PORT")
	r.open(twoHosts)
	r.wants(r.do("GET", "https://a.test:PORT/", "", "X-Key", placeholder("KEY"), "Range", "bytes=0-9"), 200, strings.Repeat("*", len(realKey)))
	r.wants(r.do("GET", "https://a.test:PORT/", "", "X-Key", "no secret", "Range", "bytes=3-"), 206, "secret")
}
