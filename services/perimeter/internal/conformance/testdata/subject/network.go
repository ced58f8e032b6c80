package main

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// lookup asks with Go's own resolver, over "udp" or "tcp".
func lookup(args []string) {
	resolver := net.Resolver{PreferGo: true, Dial: func(_ context.Context, _, server string) (net.Conn, error) { return net.Dial(args[0], server) }}
	_, err := resolver.LookupHost(context.Background(), args[1])
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		err = errors.New("NXDOMAIN")
	}
	report("lookup", err)
}

func datagram(args []string) {
	conn, err := net.Dial("udp", args[0])
	must(err)
	if _, err = conn.Write([]byte("hello")); err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	report("datagram", err)
}

// exchange sends megabytes to a server that gives them back only once it has seen their end.
func exchange(args []string) {
	conn, err := net.Dial("tcp", args[0])
	must(err)
	sent, received := sha256.New(), sha256.New()
	_, err = io.CopyN(io.MultiWriter(conn, sent), rand.NewChaCha8([32]byte{}), int64(number(args[1]))<<20)
	must(errors.Join(err, conn.(*net.TCPConn).CloseWrite()))
	if _, err = io.Copy(received, conn); err == nil && string(sent.Sum(nil)) != string(received.Sum(nil)) {
		err = errors.New("changed")
	}
	report("exchange", err)
}

// converse has a server echo stdin, on one connection, until that fails.
func converse(args []string) {
	conn, err := net.Dial("tcp", args[0])
	must(err)
	go io.Copy(conn, os.Stdin)
	_, err = io.Copy(os.Stdout, conn)
	report("converse", err)
}

// fetch prints the body at a path of a TLS server, which the system must trust.
func fetch(args []string) {
	conn, err := tls.Dial("tcp", args[0], nil)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		fmt.Println("untrusted")
		return
	}
	must(err)
	_, err = fmt.Fprintf(conn, "GET %s HTTP/1.0\r\nHost: %s\r\n\r\n", args[1], args[0])
	must(err)
	response, err := io.ReadAll(conn)
	must(err)
	_, body, _ := strings.Cut(string(response), "\r\n\r\n")
	fmt.Println(body)
}

// devices says of each network device whether it could be taken down.
func devices([]string) {
	found, err := net.Interfaces()
	must(err)
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	must(err)
	for _, device := range found {
		request, err := unix.NewIfreq(device.Name)
		must(err)
		fmt.Printf("%s=%t\n", device.Name, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request) == nil)
	}
}

// bundles says of each file whether it holds the word, and any certificate.
func bundles(args []string) {
	for _, path := range args[1:] {
		text, err := os.ReadFile(os.ExpandEnv(path))
		must(err)
		fmt.Println(strings.Contains(string(text), args[0]), strings.Contains(string(text), "BEGIN CERTIFICATE"))
	}
}
