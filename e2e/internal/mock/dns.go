package mock

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// NameServer answers over UDP, and remembers every question.
type NameServer struct {
	mu    sync.Mutex
	names map[string]netip.Addr
	asked []string
}

// ServeNames starts a name server, which lasts as long as the test.
func ServeNames(t testing.TB, addr netip.Addr) *NameServer {
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(addr, 53)))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	s := &NameServer{names: map[string]netip.Addr{}}
	go func() {
		packet := make([]byte, 4096)
		for {
			n, from, err := conn.ReadFromUDP(packet)
			if err != nil {
				return
			}
			var query dnsmessage.Message
			if query.Unpack(packet[:n]) != nil || len(query.Questions) != 1 {
				continue
			}
			if reply, err := s.answer(query.ID, query.Questions[0]).Pack(); err == nil {
				_, _ = conn.WriteToUDP(reply, from) // a client that misses it asks again
			}
		}
	}()
	return s
}

func (s *NameServer) answer(id uint16, question dnsmessage.Question) *dnsmessage.Message {
	name := strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked = append(s.asked, name)
	reply := &dnsmessage.Message{
		Header:    dnsmessage.Header{ID: id, Response: true, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	if addr, known := s.names[name]; !known {
		reply.RCode = dnsmessage.RCodeNameError
	} else if question.Type == dnsmessage.TypeA {
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: addr.As4()},
		}}
	}
	return reply
}

// Add gives a name an IPv4 address.
func (s *NameServer) Add(name string, addr netip.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.names[name] = addr
}

// Asked lists each name once, sorted, in lower case and with no final dot.
func (s *NameServer) Asked() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(s.asked)))
}
