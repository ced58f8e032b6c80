package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/bailey-runtime/bailey/internal/bus"
	"github.com/bailey-runtime/bailey/schemas/problem"
)

// dial connects as a user who may do anything in one account. Its key never leaves this process.
func (c *Cluster) dial(name accountName, urls ...string) (*bus.Bus, error) {
	user, err := nkeys.CreateUser()
	if err != nil {
		return nil, err
	}
	claims := jwt.NewUserClaims(publicKey(user))
	claims.Name = "bailey cluster"
	token, err := claims.Encode(c.root.account(name))
	if err != nil {
		return nil, err
	}
	return bus.Connect(strings.Join(urls, ","), nats.RootCAs(c.path("keys", authorityCert)), nats.Timeout(2*time.Second),
		nats.UserJWT(func() (string, error) { return token, nil }, user.Sign))
}

// servers is the way to the nodes' stores of accounts.
type servers struct {
	*bus.Bus
	// up is how many nodes answered last time, and quorum how many must.
	up, quorum int
}

// ask returns an answer from each node that is up.
func (s *servers) ask(ctx context.Context, subject, body string) (answers []string, err error) {
	sub, err := s.Conn.SubscribeSync(s.Conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer sub.Unsubscribe() //nolint:errcheck // fails only with the connection
	if err := s.Conn.PublishRequest(subject, sub.Subject, []byte(body)); err != nil {
		return nil, err
	}
	for len(answers) < s.up && ctx.Err() == nil {
		reply, err := sub.NextMsg(time.Second)
		if err != nil {
			break
		}
		answers = append(answers, string(reply.Data))
	}
	if len(answers) < s.quorum {
		return nil, fmt.Errorf("%d nodes answer, and %d must", len(answers), s.quorum)
	}
	s.up = len(answers)
	return answers, nil
}

// held returns the token that each node has for an account, or "".
func (s *servers) held(ctx context.Context, id string) ([]string, error) {
	return s.ask(ctx, "$SYS.REQ.ACCOUNT."+id+".CLAIMS.LOOKUP", "")
}

// push returns once every node that is up has the token. The others fetch it from those when they are back.
func (s *servers) push(ctx context.Context, id, token string) error {
	held, err := s.held(ctx, id)
	if err != nil || !slices.ContainsFunc(held, func(have string) bool { return have != token }) {
		return err
	}
	answers, err := s.ask(ctx, "$SYS.REQ.CLAIMS.UPDATE", token)
	for _, text := range answers {
		var answer struct {
			Server struct{ Name string }
			Error  *struct{ Description string }
		}
		if err = errors.Join(err, json.Unmarshal([]byte(text), &answer)); answer.Error != nil {
			return problem.Failed("account_refused", "the node %s did not take an account: %s", answer.Server.Name, answer.Error.Description).
				Fix("see that node's log, and then run `bailey cluster apply`")
		}
	}
	return err
}

// checkCurrent refuses a directory that is older than the fleet. Applying it would undo revocations.
func (c *Cluster) checkCurrent(ctx context.Context, s *servers) error {
	held, err := s.held(ctx, c.root.id(ledger))
	ours := c.state.Accounts[ledger]
	for _, token := range held {
		theirs, err := jwt.DecodeAccountClaims(token)
		if err == nil && theirs.IssuedAt >= ours.IssuedAt && theirs.ID != ours.Claims.String() {
			return c.outdated("the fleet")
		}
	}
	return err
}

func (c *Cluster) outdated(what string) error {
	return problem.Refused("cluster_outdated", "%s is out of date: %s was changed from another copy of it", c.dir, what).
		Fix("use the copy from which the last change was made; if that is lost, see `bailey cluster apply --help`")
}
