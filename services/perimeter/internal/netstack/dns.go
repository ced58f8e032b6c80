package netstack

import (
	"encoding/binary"
	"io"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	// maxQuery bounds a query over TCP. One name and its options need far less.
	maxQuery = 4096
	// answerTTL, in seconds, has a name that is in use asked for again, which keeps its address.
	answerTTL = 60
	// streamPatience is how long a connection to the resolver may be idle.
	streamPatience = 30 * time.Second
)

// parseQuery returns the start of the reply to a query, or false if it deserves none.
func parseQuery(raw []byte) (reply dnsmessage.Message, ok bool) {
	var parser dnsmessage.Parser
	asked, err := parser.Start(raw)
	if err != nil || asked.Response {
		return reply, false
	}
	reply.Header = dnsmessage.Header{
		ID: asked.ID, OpCode: asked.OpCode, Response: true, Authoritative: true, RecursionDesired: asked.RecursionDesired, RecursionAvailable: true,
	}
	question, err := parser.Question()
	if err != nil || binary.BigEndian.Uint16(raw[4:]) != 1 {
		reply.RCode = dnsmessage.RCodeFormatError
		return reply, true
	}
	if reply.Questions = []dnsmessage.Question{question}; asked.OpCode != 0 || question.Class != dnsmessage.ClassINET {
		reply.RCode = dnsmessage.RCodeNotImplemented
	}
	return reply, true
}

// resolve completes a reply, unless that is an error already. It may block.
func (s *server) resolve(reply dnsmessage.Message) []byte {
	if reply.RCode == dnsmessage.RCodeSuccess {
		question := reply.Questions[0]
		switch name := lowerASCII(strings.TrimSuffix(question.Name.String(), ".")); {
		case !s.asked.allows(s.ctx, name, question.Type):
			reply.RCode = dnsmessage.RCodeNameError
		case question.Type == dnsmessage.TypeA:
			reply.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: answerTTL},
				Body:   &dnsmessage.AResource{A: s.names.addressOf(name).As4()},
			}}
		}
	}
	packed, _ := reply.Pack() // A name that was parsed can be packed.
	return packed
}

// lowerASCII is the case folding of DNS. Unicode's would turn other letters into ASCII ones.
func lowerASCII(name string) string {
	lower := []byte(name)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return string(lower)
}

func (s *server) answerDatagram(p packet) {
	reply, ok := parseQuery(p.payload)
	if !ok {
		return
	}
	port := p.from.Port()
	if !s.admit(s.lookups) {
		reply.RCode = dnsmessage.RCodeServerFailure
		s.out.send(fromResolver(port, s.resolve(reply)))
		return
	}
	go func() {
		defer s.release(s.lookups)
		s.out.send(fromResolver(port, s.resolve(reply)))
	}()
}

// answerStream answers the queries of one connection, in turn.
func (s *server) answerStream(accept func() (Conn, error)) {
	stream, err := accept()
	for err == nil {
		_ = stream.SetReadDeadline(time.Now().Add(streamPatience)) // It never fails.
		var size uint16
		if binary.Read(stream, binary.BigEndian, &size) != nil || size > maxQuery {
			return
		}
		raw := make([]byte, size)
		if _, err := io.ReadFull(stream, raw); err != nil {
			return
		}
		reply, ok := parseQuery(raw)
		if !ok {
			return
		}
		packed := s.resolve(reply)
		_, err = stream.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(packed))), packed...))
	}
}
