"""The sample workspaces' knowledge, by title."""

from webapp.demo.people import EXPERT, ORG
from webapp.knowledge.articles import ArticleText

ARTICLES = {
    EXPERT: {
        "Finding the slow query": """\
Start from total time, not from the slowest single run. A 5 ms query that runs a million times a day costs more \
than a 20-second report.

## Rank your queries

Turn on `pg_stat_statements` and sort it by `total_exec_time`. The first five rows are your to-do list. Reset the \
counters after each fix, so that the next ranking is fair.

## Read the plan

Run `EXPLAIN (ANALYZE, BUFFERS)` and find the first step where estimated and actual rows differ tenfold. That step \
misled the planner. Run `ANALYZE` on its table before you change anything else.
""",
        "Adding an index without downtime": """\
Use `CREATE INDEX CONCURRENTLY`. It takes longer than a plain build, but writes carry on while it runs.

## If the build fails

A failed build leaves an invalid index, which no query uses and every write still pays for. Drop it and start again.

## Column order

Put the columns you compare for equality first, and the one you sort or range over last. For a customer's latest \
orders, that is `(customer_id, created_at)`.
""",
        "Sizing a connection pool": """\
More connections rarely mean more work done. Begin with two to four for each core of the database server, shared \
among all your processes, and raise that only while throughput rises too.

## When the pool runs dry

Look in `pg_stat_activity` for sessions that are `idle in transaction`. The usual cause is a call to another service \
made inside a transaction. Move it outside, and set `idle_in_transaction_session_timeout` as a backstop.
""",
        "Migrations that do not block": """\
A migration that waits for a lock makes every later query wait behind it. Set `lock_timeout` to two seconds and retry.

## Renaming a column

1. Add the new column, and write to both.
2. Copy old rows in batches of a few thousand.
3. Read from the new column.
4. Drop the old one a release later.
""",
        "Backups you can trust": """\
You know that a backup works only once you have restored it. Restore one every month, onto an empty machine, and \
write down how long it took.

## Going back to a moment

A nightly dump can lose a day. Keep a base backup and archive the write-ahead log, and you can recover to the second \
before the mistake.
""",
    },
    ORG: {
        "Using AI tools at work": """\
You may use any assistant on the approved list, signed in with your company account.

## What stays out of a prompt

Never paste passwords, customs declarations or customers' addresses. Use the masked staging data instead.

## Who answers for the result

You do. Generated code gets the same review as any other, and a person reads every message before it goes to a customer.
""",
        "Reporting a security incident": """\
Report a lost laptop, a leaked key or a suspicious e-mail within one hour, in the #security channel or to the \
on-call phone. Nobody is blamed for a false alarm.

## While you wait

Take the device off the network but leave it on. Delete nothing, and note what you saw and when.
""",
        "Deploying to production": """\
Deploy from Monday to Thursday, between 09:00 and 16:00 Rotterdam time, with one approval and a green build.

## Rolling back

A release goes to one depot first, for 15 minutes. If errors rise, roll back at once and investigate afterwards.

## Freezes

During a freeze only fixes for open incidents go out, approved by the engineer on call.
""",
        "Travel and expenses": """\
Hand in receipts within 30 days. Approved expenses are paid with the next salary.

## Limits

Meals are covered up to €60 a day and hotels up to €180 a night. Take the train for journeys under five hours. \
Anything over €500 needs your manager's approval beforehand.
""",
        "Taking time off": """\
Everyone has 27 days of paid holiday a year, and can carry five into the next. Ask two weeks ahead for anything \
longer than three days.

## Sick leave

Tell your manager before your shift starts. You need not say what is wrong. Sick days never come out of your holiday.
""",
    },
}

# The expert writes this one last, and announces it.
ANNOUNCED = ArticleText(
    title="When autovacuum falls behind",
    body="""\
A table that keeps growing while its row count stays flat is collecting dead rows. Compare `n_dead_tup` with \
`n_live_tup` in `pg_stat_user_tables`.

## Find what holds it back

Vacuum cannot remove a row that an open transaction may still see. End the oldest transaction, and drop any \
replication slot that nothing reads.

## Start it sooner

By default it waits until a fifth of the table has changed. On a large table, set `autovacuum_vacuum_scale_factor` \
to 0.01.
""",
)
