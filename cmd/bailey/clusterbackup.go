package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/bailey-runtime/bailey/internal/backup"
	"github.com/bailey-runtime/bailey/internal/cluster"
)

func (o *operator) backupCommand() *cobra.Command {
	return o.on(&cobra.Command{
		Use: "backup NEWDIR", Short: "Copy a running fleet's runs, chains, files and sealed secrets", Args: cobra.ExactArgs(1),
		Long: `Copy a running fleet's streams into a new directory. It holds every tenant's data,
unencrypted but for secrets, and no key: back up the cluster's directory too.`,
		Example: "  bailey cluster backup /backups/monday --dir fleet",
	}, func(ctx context.Context, c *cluster.Cluster, args []string) error {
		index, err := c.Backup(context.WithoutCancel(ctx), args[0], o.wait)
		if err != nil {
			return err
		}
		return o.tellBackup(args[0], index, "Wrote", "")
	})
}

func (o *operator) restoreCommand() *cobra.Command {
	return o.on(&cobra.Command{
		Use: "restore BACKUP", Short: "Fill a fleet's empty NATS servers from a backup", Args: cobra.ExactArgs(1),
		Long: `Stop every service and worker, start the nodes on empty stores, and run this in place
of apply. Runs that were open at the backup go on from there, and may repeat effects.`,
		Example: "  bailey cluster restore /backups/monday --dir fleet",
	}, func(ctx context.Context, c *cluster.Cluster, args []string) error {
		dir, err := backup.Open(args[0])
		if err != nil {
			return err
		}
		if err := c.Restore(context.WithoutCancel(ctx), dir, o.wait); err != nil {
			return err
		}
		return o.tellBackup(args[0], dir.Index, "Restored", "Start the services. Runs that were open then go on, and may repeat effects.\n")
	})
}

func (o *operator) tellBackup(path string, index backup.Index, did, next string) error {
	data := struct {
		Dir     string    `json:"dir"`
		Began   time.Time `json:"began"`
		Streams int       `json:"streams"`
		Bytes   int64     `json:"bytes"`
	}{Dir: path, Began: index.Began, Streams: len(index.Streams)}
	for _, stream := range index.Streams {
		data.Bytes += stream.Bytes
	}
	return result(&o.printer, data, func(w io.Writer) {
		fmt.Fprintf(w, "%s %s: %d streams, %s, as of %s.\n%s", did, path, data.Streams, size(data.Bytes), data.Began.Format(time.RFC3339), next)
	})
}
