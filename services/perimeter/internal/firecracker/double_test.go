package firecracker

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bailey-runtime/bailey/services/perimeter/internal/vm"
)

// behaviour is how the double acts.
type behaviour string

const (
	works         behaviour = "works"
	neverListens  behaviour = "never-listens"
	crashesAtOnce behaviour = "crashes-at-once"
	staysRoot     behaviour = "stays-root"
	hangsAtStart  behaviour = "hangs-at-start"
	diesAtStart   behaviour = "dies-at-start"
	refusesStart  behaviour = "refuses-start"
	guestHangs    behaviour = "guest-hangs"
	guestPanics   behaviour = "guest-panics"
	garblesVsock  behaviour = "garbles-vsock"
	losesARequest behaviour = "loses-a-request"
	linksVsock    behaviour = "links-vsock"
	floodsConsole behaviour = "floods-console"
	refusesDump   behaviour = "refuses-dump"
	diesOnRestore behaviour = "dies-on-restore"
)

const (
	doubleVersion = "1.16.1"
	doubleState   = "a paused machine"
	guestHello    = "hello from the guest\n"
	// lastWords would clear a terminal if it were not quoted.
	lastWords = "\x1b[2Jlast words"
)

// call is a line of the double's record: its command line, or a request.
type call struct {
	Args    []string
	Request string
	Body    json.RawMessage `json:",omitempty"`
}

// double stands in for the jailer and for the VMM that it becomes.
type double struct {
	acts   behaviour
	record *json.Encoder
}

// playJailer changes root and user as the jailer does, then serves the API.
func playJailer(acts behaviour, recordPath string, args []string) error {
	record, err := os.OpenFile(recordPath, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	d := double{acts, json.NewEncoder(record)}
	if err := d.record.Encode(call{Args: args}); err != nil {
		return err
	}
	value := func(flag string) string { return args[slices.Index(args, flag)+1] }
	uid, _ := strconv.Atoi(value("--uid"))
	gid, _ := strconv.Atoi(value("--gid"))
	root := filepath.Join(value("--chroot-base-dir"), filepath.Base(value("--exec-file")), value("--id"), "root")
	if err := errors.Join(os.Chown(root, uid, gid), syscall.Chroot(root), os.Chdir("/")); err != nil {
		return err
	}
	if acts != staysRoot {
		if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(gid), syscall.Setuid(uid)); err != nil {
			return err
		}
	}
	fmt.Println(lastWords)
	if acts == crashesAtOnce {
		return errors.New("crashed")
	}
	if acts == neverListens {
		time.Sleep(time.Hour)
	}
	api, err := net.Listen("unix", value("--api-sock"))
	if err != nil {
		return err
	}
	return http.Serve(api, d)
}

func (d double) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	err := d.record.Encode(call{Request: r.Method + " " + r.URL.Path, Body: body})
	if err = errors.Join(err, d.act(r.URL.Path, body)); err == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	_ = json.NewEncoder(w).Encode(map[string]string{"fault_message": err.Error()})
}

// act opens each file that a request names, as the VMM would.
func (d double) act(path string, body []byte) error {
	var asked struct {
		Kernel   string `json:"kernel_image_path"`
		Initrd   string `json:"initrd_path"`
		Disk     string `json:"path_on_host"`
		ReadOnly bool   `json:"is_read_only"`
		Socket   string `json:"uds_path"`
		State    string `json:"snapshot_path"`
		Memory   string `json:"mem_file_path"`
	}
	if err := json.Unmarshal(body, &asked); err != nil {
		return err
	}
	open := func(name string, flag int) error {
		file, err := os.OpenFile(name, flag, 0)
		if err != nil {
			return err
		}
		return file.Close()
	}
	switch {
	case asked.Kernel != "":
		return errors.Join(open(asked.Kernel, os.O_RDONLY), open(asked.Initrd, os.O_RDONLY))
	case asked.Disk != "" && asked.ReadOnly:
		return open(asked.Disk, os.O_RDONLY)
	case asked.Disk != "":
		return open(asked.Disk, os.O_RDWR)
	case asked.Socket != "":
		return d.listenVsock(asked.Socket)
	case path == "/snapshot/create" && d.acts == refusesDump:
		return errors.New("no room")
	case path == "/snapshot/create":
		return errors.Join(os.WriteFile(asked.State, []byte(doubleState), 0), os.WriteFile(asked.Memory, []byte("memory"), 0))
	case path == "/snapshot/load":
		if state, err := os.ReadFile(asked.State); err != nil || string(state) != doubleState {
			return errors.New("the state is damaged")
		}
		if d.acts == diesOnRestore {
			d.acts = guestPanics
		}
		return errors.Join(open(memoryFile, os.O_RDONLY), open(scratchFile, os.O_RDWR), d.listenVsock("/"+vsockSocket))
	case path != "/actions":
	case d.acts == hangsAtStart:
		time.Sleep(time.Hour)
	case d.acts == diesAtStart:
		os.Exit(3)
	case d.acts == refusesStart:
		return errors.New("no KVM\x1b[0m here")
	case d.acts == floodsConsole:
		fmt.Println(strings.Repeat("flood ", 20<<10), "flood over")
	}
	return nil
}

func (d double) listenVsock(path string) error {
	if d.acts == linksVsock {
		if err := os.Symlink("elsewhere.sock", path); err != nil {
			return err
		}
		path = "/elsewhere.sock"
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return err
	}
	go func() {
		// The first attempts find that the guest is not listening yet.
		for attempt := 0; ; attempt++ {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			switch line, _ := bufio.NewReader(conn).ReadString('\n'); {
			case line != "CONNECT 1024\n":
			case attempt == 0 && d.acts == losesARequest:
				_, _ = io.Copy(io.Discard, conn)
			case attempt >= 3:
				d.playGuest(conn)
			}
			conn.Close()
		}
	}()
	return nil
}

func (d double) playGuest(conn net.Conn) {
	switch d.acts {
	case guestHangs:
		_ = d.record.Encode(call{Request: "CONNECT"})
	case guestPanics:
		os.Exit(0)
	case garblesVsock:
		fmt.Fprint(conn, strings.Repeat("\x1b", 1000))
	default:
		fmt.Fprint(conn, "OK 1073741824\n")
		first, seed := []byte{0}, vm.Seed()
		if _, err := conn.Read(first); err != nil || first[0] != vm.VsockTaken {
			return
		}
		if _, err := io.ReadFull(conn, seed); err != nil {
			return
		}
		_ = d.record.Encode(call{Request: "SEED", Body: fmt.Appendf(nil, `"%x"`, seed)})
		fmt.Fprint(conn, guestHello)
	}
	_, _ = io.Copy(conn, conn)
}
