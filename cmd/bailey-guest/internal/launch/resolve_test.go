package launch

import (
	"fmt"
	"testing"
)

func TestEnvShebang(t *testing.T) {
	for line, want := range map[string]string{
		"#!/usr/bin/env python3":          "[] [python3]",
		"#! /bin/env  node":               "[] [node]",
		"#!/usr/bin/env -S A=1 perl -w":   "[A=1] [perl -w]",
		"#!/bin/sh -e":                    "[] []",
		"#!/usr/bin/env":                  "[] []",
		"#!/usr/bin/env -S":               "[] []",
		"#!/usr/bin/env -i sh":            "[] []",
		`#!/usr/bin/env -S sh -c "a b"`:   "[] []",
		"/usr/bin/env is not interpreted": "[] []",
	} {
		if got := fmt.Sprint(envShebang(line)); got != want {
			t.Errorf("%q: %s, want %s", line, got, want)
		}
	}
}
