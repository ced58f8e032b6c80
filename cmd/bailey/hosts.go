package main

import "github.com/spf13/cobra"

func (a *app) hostsCommand() *cobra.Command { return &cobra.Command{Use: "hosts"} }
