/** What people and rotators do to files, and what each pass must then do. script.ts has the words. */

const READ = "+ a.log 1..30; tick sends 1..30";
const SHORT = "+ a.log 1..3; tick sends 1..3";
const GROWING = "+ a.log 1..9; tick sends 1..9; + a.log 10; tick sends 10";
const ROTATED = `${READ}; mv a.log a.log.1; + a.log 31; tick sends 31`;
const TEXT = 'with {"input":"text"}';
const JOB = `${TEXT}; + a.log 1..10; tick sends 1..10`;

export const SCENARIOS = {
  // Edits.
  "a bad line is mended":
    "+ a.log 1..9 !x 11..20; tick sends 1..9 11..20 parks !x; save a.log 1..21; tick sends 10 21 says rewritten; tick",
  "a bad line is mended in a short file":
    "+ a.log 1 !x 3; tick sends 1 3 parks !x; save a.log 1 2 3; tick sends 2 says rewritten; save a.log 1..4; tick sends 4",
  "a bad line is mended among heartbeats":
    "+ a.log hb*2 !x hb; tick sends hb*3 parks !x; save a.log hb*2 x hb*2; tick sends x hb says rewritten",
  "one of two bad lines is removed, and the other does not park again":
    "+ a.log 1 !x !y 2; tick sends 1 2 parks !x !y; save a.log 1 !y 2; tick says rewritten",
  "a line is removed": `${READ}; save a.log 1..4 6..31; tick sends 31 says rewritten`,
  "a line in the middle gets a title of the same length":
    `${READ}; save a.log 1..14 t 16..31; tick sends t 31 says rewritten`,
  "the same, in place": `${READ}; > a.log 1..14 t 16..30; tick sends t says rewritten`,
  "the oldest half is trimmed, twice":
    `${READ}; > a.log 16..40; tick sends 31..40 says rewritten; > a.log 28..41; tick sends 41 says rewritten`,
  "a trim takes heartbeats with it, and more come":
    "+ a.log hb 1..9 hb 10..20 hb; tick sends hb 1..9 hb 10..20 hb; save a.log 10..20 hb*3; tick sends hb*2 says rewritten",
  "the last line is undone": `${READ}; > a.log 1..29; tick says rewritten; + a.log x; tick sends x`,
  "line ends are converted": `${READ}; crlf a.log; tick says rewritten; + a.log 31; tick sends 31`,
  "an older copy is put back, and then the newer":
    `${READ}; > a.log 1..10; tick says rewritten; > a.log 1..31; tick sends 31`,
  "an older copy brings back what was trimmed":
    `${READ}; save a.log 16..30; tick says rewritten; save a.log 1..20 x; tick sends x says rewritten`,
  "a heartbeat after an older copy's end is in doubt":
    "+ a.log hb 1..10 hb 11; tick sends hb 1..10 hb 11; > a.log hb 1..10; tick says rewritten; + a.log hb; tick parks hb",
  "a line is moved up": `${READ}; save a.log 1..4 20 5..19 21..30; tick says rewritten`,
  "a line is moved to the end, or removed and written again":
    `${READ}; save a.log 1..4 6..30 5; tick parks 5 says rewritten`,
  "most lines are retitled, and then one more":
    `${READ}; save a.log 101..120 21..30; tick sends 101..120 says rewritten; save a.log 101..119 x 21..30; tick sends x says rewritten`,
  "a budget stops among the changed lines, and the file is edited again":
    `${READ}; save a.log 1..5 a 6..10 b 11..30 c; tick 1 sends a says rewritten; save a.log 2..5 a 6..10 b 11..30 c; tick 1 sends b says rewritten; tick sends c`,
  "two logs are joined":
    `${READ}; mv a.log a.log.1; + a.log 31..40; tick sends 31..40; save a.log 1..41; tick sends 41 says rewritten`,
  "an editor saves it with a line added": `${SHORT}; save a.log 1..4; tick sends 4`,
  "sed -i.bak, with lines unread":
    `${READ}; + a.log 31 32; mv a.log a.log.bak; + a.log 2..30 32; tick sends 32 says rewritten`,
  "an editor keeps a backup of a short file":
    `${SHORT}; mv a.log a.log~; + a.log 1..4; tick sends 4`,
  "it is copied to a rotated name, and then mended":
    "+ a.log 1 !x 3; tick sends 1 3 parks !x; cp a.log a.log.1; save a.log 1..3; tick sends 2 says rewritten",
  "it is edited and then rotated":
    `${READ}; save a.log 2..31; mv a.log a.log.1; + a.log 32; tick sends 31 32 says rewritten`,
  "it is touched": `${READ}; touch a.log; tick`,
  "a log that was once taken for new gets its old lines back, and is rotated":
    "+ a.log 1 2; tick sends 1 2; save a.log 11..30; tick sends 11..30; save a.log 1 2 11..30; mv a.log a.log.1; tick says rewritten",
  "it is copied aside, and edited with lines unread":
    `${READ}; + a.log 31; cp a.log a.log_1; > a.log 2..30 32; tick sends 32 says rewritten`,
  "it is edited beside an older copy":
    "+ a.log 1..32; tick 30 sends 1..30; + a.log_1 1..20; > a.log 2..32; tick sends 31 32 says rewritten",
  "one of two bad lines in a row is mended":
    "+ a.log 1 !x !y 2; tick sends 1 2 parks !x !y; save a.log 1 x !y 2; tick sends x says rewritten",
  "it is edited and renamed at once":
    `${READ}; save b.log 2..31; rm a.log; tick sends 31 parks 2..30`,
  "a job shares its steps with the one before":
    "+ job1.log 1..9 101..120; tick sends 1..9 101..120; rm job1.log; + job2.log 1..9 x; tick sends 1..9 x",
  "a job is much like one that lives on":
    `${READ}; gzip a.log a.log.1.gz; + b.log 2..30; tick sends 2..30`,
  "a log is appended to its rotated file":
    `${READ}; mv a.log a.log.1; + a.log 31..60; tick sends 31..60; + a.log.1 31..61; > a.log; tick sends 61 says rewritten`,
  "the same, with a pass before the log is emptied":
    `${ROTATED}; + a.log 32..40; tick sends 32..40; + a.log.1 31..41; + a.log 41; tick sends 41; > a.log; tick says rewritten`,
  "the same, with short logs, and a rename before the next pass":
    `${SHORT}; mv a.log a.log.1; + a.log 4 5; tick sends 4 5; + a.log.1 4..6; > a.log; mv a.log.1 a.log.2; tick sends 6 says rewritten`,
  "a rename is undone, keeping what was written meanwhile":
    `${READ}; mv a.log a.bak; + a.log 31..40; tick sends 31..40; + a.bak 31..41; mv a.bak a.log; tick sends 41 says rewritten`,
  "the same, from a rotated name":
    `${READ}; mv a.log a.log.1; + a.log 31..40; tick sends 31..40; + a.log.1 31..41; mv a.log.1 a.log; tick sends 41 says rewritten`,
  "a writer of heartbeats goes on in the rotated file, beside another":
    "+ a.log hb*2; tick sends hb*2; mv a.log a.log.1; + a.log hb 1; tick sends hb 1; + a.log.1 hb 1; tick sends hb 1",
  "a pass comes when a cp of an edited file has written only its new line":
    `${SHORT}; open a.log; > a.log x ~2; tick sends x; > a.log x 2..4; close a.log; tick sends 4 parks 2 3`,
  "a log that is emptied while it is open may repeat old lines later":
    `${SHORT}; open a.log; > a.log x; tick sends x; + a.log 2; tick sends 2`,
  "a log that is open after a rotation may repeat old lines later":
    `${SHORT}; mv a.log a.log.1; + a.log x ~2; open a.log; tick sends x; > a.log x 2; tick sends 2`,
  "an unread log is taken for new during a cp, while its old entry is kept":
    "+ a.log x; + b.log 1..5; tick 1 sends x; + b.log.1 y; refuse b.log.1; > b.log 1; tick sends 1 says writable_by_others; + b.log 2..5; mend b.log.1; mv b.log b.log.2; tick sends 2..5 y says gap",
  "before any pass, a log that repeats itself is copied, and is perhaps truncated":
    "+ a.log hb 1 hb; cp a.log a.log.1; + a.log 2; tick sends hb 1 hb 2 parks hb 1 hb",
  "a log opens as one did two rotations ago":
    "+ a.log 1; tick sends 1; > a.log hb; cp a.log a.log.2; > a.log 2 3; cp a.log a.log.1; > a.log hb 4; tick sends hb 2 3 hb 4 says gap",
  "an older copy, with lines that were read since, is put back and rotated":
    "+ a.log 1..4; tick sends 1..4; save a.log 6..20; tick sends 6..20; save a.log 1..8; mv a.log a.log.1; tick sends 5 parks 1..4 6..8",
  "a copy has unread lines, though a pass saw the log grow past it":
    "+ a.log 1..20; cp a.log a.log.1; + a.log 21; tick 10 sends 1..10; > a.log 22; tick sends 11..20 22 says gap",
  "the same, with a pass while the copy is being compressed":
    "+ a.log 1..20; cp a.log a.log.1; + a.log 21; tick 10 sends 1..10; > a.log 22; gzip -k a.log.1; tick sends 11..20 22 says gap; rm a.log.1; tick",
  "an edit with a budget in force loses nothing":
    "+ a.log 1..30; tick 5 sends 1..5; save a.log 2..30; tick sends 6..30 parks 2..5",
  "a log past the memory's bound is touched":
    "+ a.log hb*7000; tick sends hb*7000; touch a.log; tick",

  // Too short for proof.
  "a line of a short file is changed": `${SHORT}; save a.log 1 x 3; tick sends x parks 1 3`,
  "a budget stops among the lines in doubt":
    `${SHORT}; save a.log 1 x 3; tick 1 parks 1; tick 1 sends x; tick parks 3`,
  "a short file's last line is undone":
    `${SHORT}; > a.log 1 2; tick holds a.log; open a.log; wait 400; tick; close a.log; tick parks 1 2; > a.log 1..4; tick sends 4 parks 3`,
  "a short file is copied to a rotated name, and edited":
    `${SHORT}; cp a.log a.log.1; save a.log 1 x 3; tick sends x parks 1 3`,
  "renamecopy, and a new log with the same start line":
    "+ a.log s 1..6; tick sends s 1..6; cp a.log a.log.1; save a.log s x; tick sends s x",
  "a new log shares a small opening":
    "+ a.log start 1..9; tick sends start 1..9; > a.log start x; tick sends start x",
  "a status file goes up, down, up":
    "> s.log up; tick sends up; > s.log down; tick sends down; > s.log up; tick sends up",
  "an export is replaced": `${READ}; save a.log 101..110; tick sends 101..110`,
  "an export is written afresh, under --on-rewrite new":
    `with {"onRewrite":"new"}; ${GROWING}; save a.log 1..11; tick sends 1..11; > a.log 1..11; tick sends 1..11; + a.log 12; tick sends 12; move; tick`,
  "lines that are not remembered are in doubt":
    `${READ}; forget; save a.log 1..20 22..30; tick parks 1..20 22..30`,
  "a new log opens like one whose lines are not remembered, and that lives on":
    `${READ}; forget; mv a.log a.log.1; + a.log 1..15 x; tick sends 1..15 x`,
  "lines are learnt from the file":
    `${READ}; forget; tick; save a.log 2..31; tick sends 31 says rewritten`,

  // Absences and copies.
  "gunzip -k": `${ROTATED}; gzip a.log.1; tick; gunzip -k a.log.1.gz; tick; rm a.log.1.gz; tick`,
  "a tick during gunzip":
    `${SHORT}; + a.log 4; mv a.log a.log.1; gzip a.log.1; tick sends 4; gunzip -k a.log.1.gz; cut a.log.1 150; tick; gunzip a.log.1.gz; tick`,
  "a tick during the gunzip of a file that no pass has seen":
    "+ a.log.1 1..3; gzip a.log.1; gunzip -k a.log.1.gz; cut a.log.1 150; tick sends 1..3; gunzip a.log.1.gz; tick",
  "a gzip beside its source, which no pass has seen":
    "+ a.log.1 1..3; gzip -k a.log.1; tick sends 1..3; rm a.log.1; tick",
  "it is renamed out of the patterns, and back":
    `${SHORT}; + a.log 4; mv a.log a.bak; tick sends 4; mv a.bak a.log; + a.log 5; tick sends 5`,
  "it leaves the spool, and comes back":
    `${SHORT}; mv a.log /away/a; tick; wait 2000000; mv /away/a a.log; + a.log 4; tick sends 4`,
  "it comes back as a copy": `${SHORT}; cp a.log /away/a; rm a.log; tick; cp /away/a a.log; tick`,
  "it comes back with proof after other content":
    `${READ}; cp a.log /away/a; save a.log x; tick sends x; cp /away/a a.log; + a.log 31; tick sends 31`,
  "it comes back under another name, with proof":
    `${READ}; cp a.log /away/a; rm a.log; tick; cp /away/a b.log; tick`,
  "a job writes the same few lines under a new name":
    "+ job1.log 1..3; tick sends 1..3; rm job1.log; tick; + job2.log 1..3; tick sends 1..3",
  "ticks during cp in place":
    `${READ}; > a.log; tick; + a.log ~1; tick; > a.log 1..3; tick; + a.log 4..15; tick says rewritten; + a.log 16..31; tick sends 31`,
  "a tick during cp in place, with lines unread":
    "+ a.log 1..3; tick 1 sends 1; > a.log; tick; + a.log 1..3; tick sends 2 3",
  "renamecopy":
    `${SHORT}; + a.log 4; mv a.log a.log.tmp; + a.log 5; tick sends 4 5; cp a.log.tmp a.log.1; tick; rm a.log.tmp; tick`,
  "a rotated file is copied back to the live name":
    `${READ}; mv a.log a.log.1; tick; cp a.log.1 a.log; + a.log 31; tick sends 31`,
  "the same, before its end was read":
    "+ a.log 1..30; tick 1 sends 1; mv a.log a.log.1; cp a.log.1 a.log; + a.log 31; tick sends 2..30; tick sends 31",
  "the same, with a tick during the copy":
    `${READ}; mv a.log a.log.1; + a.log 1..10; tick holds a.log; + a.log 11..31; tick sends 31`,
  "the same, less a line":
    `${READ}; + a.log 31; mv a.log a.log.1; + a.log 2..32; tick sends 31; tick sends 32 says rewritten`,
  "--include is widened to a renamed file":
    `${SHORT}; mv a.log a.txt; tick; with {"include":["*.txt"]}; + a.txt 4; tick sends 4`,
  "--include is narrowed and widened again":
    `${SHORT}; with {"include":["*.txt"]}; + a.log 4; tick; with {"include":["*.log"]}; tick sends 4`,
  "a new name beside its original is a producer's own file":
    `${READ}; cp a.log b.log; tick sends 1..30`,
  "it is moved by copy to another name":
    `${SHORT}; cp a.log b.log; rm a.log; + b.log 4; tick sends 4`,
  "one shared line does not make it the vanished log":
    "+ a.log 1; tick sends 1; rm a.log; + b.log 1 2; tick sends 1 2",
  "two files that each start with a vanished log tie":
    `${SHORT}; + b.log 1..4; + c.log 1..4; rm a.log; tick says ambiguous ambiguous; rm c.log; tick sends 4`,
  "the spool is moved, with three logs that are the same":
    "+ a.log.2 1 2; + a.log.1 1 2; + a.log 1 2; tick sends 1 2 1 2 1 2; move; + a.log 3; tick sends 3",
  "two copies of a log that has long gone tie too":
    `${READ}; cp a.log /away/a; rm a.log; tick; + /away/a 31; cp /away/a b.log; cp /away/a c.log; tick says ambiguous ambiguous; rm c.log; tick sends 31`,
  "two new files start like a log that is still there":
    `${SHORT}; gzip a.log a.log.1.gz; + b.log 1..4; + c.log 1..4; tick sends 1..4 1..4`,
  "the spool is moved, and an unread file is the start of the live one":
    "+ a.log.1 1 2; + a.log 1..3; tick 1 sends 1; move; tick sends 2 1..3",
  "the spool is moved, less a file that was the same as an unread one":
    "+ a.log 1 2; + b.log 1 2; tick 2 sends 1 2; rm a.log; move; tick sends 1 2",
  "a rotated file is copied back over an empty log":
    `${READ}; mv a.log a.log.1; > a.log; tick; cp a.log.1 a.log; tick`,
  "a rotated file is moved back, by copy, over a log that has only its start line":
    `${READ}; mv a.log a.log.1; + a.log 1; tick sends 1; cp a.log.1 t; rm a.log.1; mv t a.log; tick`,
  "a copy no longer waits once its original has gone":
    "+ a.log 1; tick sends 1; cp a.log a.log.1; + a.log 2; tick sends 2 holds a.log.1; save a.log x; tick sends x says gap holds",
  "a copy is not read while its original gives a read error":
    "+ a.log 1..3; cp a.log a.log.1; fail a.log; tick says read_error; mend a.log; tick sends 1..3",
  "of two vanished logs, the one that was read further goes on":
    "+ a.log s x y z; + b.log s 1; tick 1 sends s; tick 2 sends s 1; rm a.log; + b.log 2..5; cp b.log t; gzip t c.log.gz; rm b.log; tick sends 2..5 says gap",
  "of two that were read as far, the one that was seen further":
    "+ a.log s; tick sends s; mv a.log a.log.1; + a.log s 1 2; tick 1 sends s; rm a.log.1; cp a.log a.log.1; > a.log; tick sends 1 2",
  "the log of the last pass goes on, rather than one that was retired":
    "+ a.log 1..3; tick sends 1..3; save a.log x; tick sends x; save a.log 1 2; tick sends 1 2; + a.log 3; cp a.log a.log.1; > a.log y; tick sends 3 y",

  // Rotation.
  "it is renamed, and its writer goes on":
    `${SHORT}; mv a.log a.log.1; + a.log 5; + a.log.1 4; tick sends 4 5`,
  "it is copied and truncated":
    `${SHORT}; + a.log 4; cp a.log a.log.1; > a.log 5..9; tick sends 4..9`,
  "a tick between the copy and the truncation":
    `${SHORT}; cp a.log a.log.1; + a.log 4; tick sends 4 holds a.log.1; > a.log 5; tick sends 5; gzip a.log.1; tick`,
  "a copy with no truncation, and then one with":
    "+ a.log 1 2; cp a.log a.log-20270101; tick sends 1 2; + a.log 3; cp a.log a.log-20270102; > a.log; tick sends 3",
  "only the start line was read before copytruncate":
    "+ a.log start; tick sends start; + a.log 1; cp a.log a.log.1; > a.log start 2 3; tick sends 1 start 2 3",
  "every log opens with the same ten lines":
    "+ a.log 1..50; tick sends 1..50; mv a.log a.log.1; + a.log 1..10; tick; + a.log x; tick sends 1..10 x",
  "every log opens with the same ten lines, and has little else":
    "+ a.log 1..12; tick sends 1..12; mv a.log a.log.1; + a.log 1..10 x; tick sends x parks 1..10",
  "the same line every day, and one gzip is kept":
    "+ a.log 1; tick sends 1; gzip a.log a.log.1.gz; + a.log 1; tick sends 1; rm a.log.1.gz; gzip a.log a.log.1.gz; + a.log 1; tick sends 1",
  "the same line every day, and two gzips are kept":
    "+ a.log 1; tick sends 1; mv a.log a.log.1; + a.log 1; gzip a.log.1; tick sends 1; mv a.log.1.gz a.log.2.gz; mv a.log a.log.1; + a.log 1; gzip a.log.1; tick sends 1; rm a.log.2.gz; mv a.log.1.gz a.log.2.gz; mv a.log a.log.1; + a.log 1; gzip a.log.1; tick sends 1",
  "every log is the same line":
    "+ a.log ok; tick sends ok; mv a.log a.log.1; + a.log ok; tick sends ok; mv a.log a.log.1; + a.log ok; tick sends ok",
  "a copy waits through passes that open other files":
    `${SHORT}; cp a.log a.log.1; tick; + b.log x; tick sends x holds a.log.1`,
  "a log that was seen further is cut back to what was read, and its copy is elsewhere":
    "+ a.log 1..30; tick 10 sends 1..10; gzip -k a.log a.log_1.gz; > a.log 1..10; tick sends 11..30; + a.log x; tick sends x parks 1..10",
  "it is empty at one pass, and renamed by the next":
    "> a.log; tick; + a.log 1; mv a.log a.old; tick sends 1",
  "it is saved empty, and filled":
    "+ a.log 1..3; tick 1 sends 1; save a.log; tick; + a.log 1..3; tick sends 2 3",
  "of two logs that were the same, the one with its mtime goes on":
    "+ a.log 1; tick sends 1; mv a.log a.log.1; + a.log 1; tick sends 1; rm a.log.1; gzip a.log a.log.2.gz; + a.log 1; tick sends 1",
  "a half-written gzip hides the end of the log":
    "+ a.log start; tick sends start; + a.log 1; gzip -k a.log a.log.1.gz; cp a.log.1.gz /away/z; cut a.log.1.gz; save a.log start 2; tick; cp /away/z a.log.1.gz; tick sends 1 start 2",
  "a refused copy hides the end of the log":
    "+ a.log s; tick sends s; + a.log 1; cp a.log a.log.1; refuse a.log.1; save a.log s 2; tick says writable_by_others; mend a.log.1; tick sends 1 2 parks s",
  "a refused file holds up nothing once the log is found":
    "+ a.log s; tick sends s; mv a.log a.log.2; + a.log.1 x; refuse a.log.1; + a.log s 2; tick sends s 2 says writable_by_others",
  "the copy lacks lines that were seen":
    "+ a.log 1..3; tick 1 sends 1; + a.log.1 1 2; > a.log x; tick sends 2 x says gap",
  "an older file shares the one line that was read":
    "+ a.log s 1 2; tick 1 sends s; + a.log.1 s y; save a.log s 1..3; tick sends s y 1..3",
  "only the ten opening lines were read before copytruncate":
    "+ a.log 1..50; tick 10 sends 1..10; cp a.log a.log.1; > a.log 1..10 x; tick sends 11..50; tick sends 1..10 x",
  "a log that has been rotated away opened with the same ten lines":
    "+ a.log 1..50; tick sends 1..50; mv a.log a.log.1; + a.log y; tick sends y; mv a.log a.log.1; + a.log 1..10 x; tick sends 1..10 x",
  "a refused file keeps its entry under any name":
    `${SHORT}; mv a.log b.log; refuse b.log; + b.log 4; tick says writable_by_others; mend b.log; tick sends 4`,
  "what may be the copy of a refused file waits":
    `${SHORT}; refuse a.log; + a.log 4; cp a.log a.log.1; tick says writable_by_others holds a.log.1; mend a.log; tick sends 4`,
  "text with no times is truncated, and gets the same lines and more":
    `${JOB}; cp a.log a.log.1; > a.log 1..12; tick sends 11 12 parks 1..10; + a.log 13; tick sends 13`,
  "the same, with lines of the copy unread":
    `${JOB}; + a.log 11; cp a.log a.log.1; gzip a.log.1; > a.log 1..12; tick sends 11 12 parks 1..11`,
  "the same, before the first pass":
    `${TEXT}; + a.log 1..10; cp a.log a.log.1; > a.log 1..12; tick sends 1..12 parks 1..10`,
  "the same, twice between two passes":
    `${JOB}; cp a.log a.log.2; > a.log 1..10; cp a.log a.log.1; > a.log 1..12; tick sends 11 12 parks 1..10 1..10`,
  "the same, with a pass while the copy is being compressed, parks it once":
    `${JOB}; cp a.log a.log.1; gzip -k a.log.1; > a.log 1..12; tick sends 11 12 parks 1..10; rm a.log.1; tick`,
  "the same, with the copy compressed when a part of it has parked":
    `${JOB}; cp a.log a.log.1; > a.log 1..12; tick 3 parks 1..3; gzip a.log.1; tick sends 11 12 parks 4..10`,
  "the same, with a budget and a pass while it is being compressed":
    `${JOB}; cp a.log a.log.1; gzip -k a.log.1; > a.log 1..12; tick 3 parks 1..3; rm a.log.1; tick sends 11 12 parks 4..10`,
  "the same, and the next copy is written over the one that parked":
    `${JOB}; cp a.log a.log.1; > a.log 1..12; tick sends 11 12 parks 1..10; + a.log 13; cp a.log a.log.1; > a.log 1..10 20; tick sends 13 20 parks 1..10`,
  "the same, and the log then gets other lines":
    `${JOB}; cp a.log a.log.1; > a.log 1..12; tick sends 11 12 parks 1..10; + a.log 13; cp a.log a.log.1; > a.log 21; tick sends 13 21`,
  "the same, when a budget had stopped the pass within the first copy":
    `${JOB}; cp a.log a.log.1; > a.log 1..12; tick 3 parks 1..3; cp a.log a.log.1; > a.log 21; tick sends 11 12 21 says gap`,
  "the same, with passes before it is truncated":
    `${JOB}; cp a.log a.log.1; > a.log 1..12; tick sends 11 12 parks 1..10; cp a.log a.log.1; tick; + a.log 13; tick sends 13; > a.log 21; tick sends 21`,
  "text with no times is truncated, and gets other lines":
    `${JOB}; + a.log 11; cp a.log a.log.1; > a.log 21..32; tick sends 11 21..32`,
  "text with no times is only copied, and is in doubt the first time alone":
    `${JOB}; cp a.log a.log.1; + a.log 11; tick sends 11 parks 1..10; rm a.log.1; + a.log 12; cp a.log a.log.1; + a.log 13; tick sends 12 13; gzip a.log.1; tick`,
  "text with no times is only copied, and a pass sees that it was not truncated":
    `${JOB}; cp a.log a.log.1; tick; + a.log 11; tick sends 11; rm a.log.1; cp a.log a.log.1; + a.log 12; tick sends 12`,
  "heartbeats in text, when the log has outgrown its copy":
    `${TEXT}; + a.log hb*3; tick sends hb*3; + a.log hb; cp a.log a.log.1; > a.log hb*6; tick sends hb*3 parks hb*4`,
  "text with times is only copied":
    `${TEXT}; + a.log 10:00:01 10:00:02; tick sends 10:00:01 10:00:02; cp a.log a.log.1; + a.log 10:00:03; tick sends 10:00:03`,
  "a copy of text that is in doubt goes on growing, and then takes the log's place":
    `${JOB}; + a.log 11..14; + a.log.1 1..11; + a.log 15; tick sends 11..15 parks 1..11; + a.log.1 12..14; tick parks 12..14; mv a.log a.log.2; mv a.log.1 a.log; tick; + a.log 20; tick sends 20`,
  "heartbeats under copytruncate":
    "+ a.log hb*3; tick sends hb*3; cp a.log a.log.1; > a.log hb*3; tick sends hb*3; mv a.log.1 a.log.2; + a.log hb; cp a.log a.log.1; > a.log hb*2; tick sends hb*3",
  "heartbeats under copytruncate, when the log has outgrown its copy":
    "+ a.log hb*3; tick sends hb*3; cp a.log a.log.1; > a.log hb*5; tick sends hb*2 parks hb*3",
  "heartbeats, with a tick between the copy and the truncation":
    "+ a.log hb*3; tick sends hb*3; cp a.log a.log.1; tick; > a.log hb*3; tick sends hb*3",
  "heartbeats under copytruncate, with rotate 1":
    "+ a.log hb*3; tick sends hb*3; cp a.log a.log.1; > a.log hb*3; tick sends hb*3; rm a.log.1; cp a.log a.log.1; > a.log hb*3; tick sends hb*3",
  "heartbeats under copytruncate, with olddir":
    "+ a.log hb*3; tick sends hb*3; cp a.log old/a.log.1; > a.log hb*3; tick sends hb*3; mv old/a.log.1 old/a.log.2; cp a.log old/a.log.1; > a.log hb*4; tick sends hb parks hb*3",
  "heartbeats, with a tick while the file is shorter":
    "+ a.log hb*5; tick sends hb*5; > a.log hb*2; tick; + a.log hb*4; tick sends hb parks hb*5",
  "heartbeats, with a tick during the copy":
    "+ a.log hb*3; tick sends hb*3; + a.log.1 hb*2; open a.log.1; + a.log hb; tick sends hb; + a.log.1 hb*2; close a.log.1; > a.log hb; tick sends hb",
  "heartbeats under rename and gzip":
    "+ a.log hb*3; tick sends hb*3; mv a.log a.log.1; + a.log hb*4; gzip a.log.1; touch a.log.1.gz; tick sends hb*4",
  "a heartbeat log with a bad line is rotated":
    "+ a.log hb !x hb; tick sends hb*2 parks !x; mv a.log a.log.1; + a.log hb y hb; tick sends hb y hb",
  "a new gzip on a freed inode":
    "birthless; + a.log 1; tick sends 1; gzip a.log a.log.1.gz; tick; + a.log 1..3; tick sends 1..3; rm a.log.1.gz; gzip a.log a.log.1.gz; tick",

  // Out of the patterns.
  ...Object.fromEntries([
    "a.log_2027_01_04.gz",
    "a.1.log.gz",
    "a.log.2027-01-04T10:30:00Z.gz",
    "a-01-02-2027-1.log.gz",
    "old/a.log.1.gz",
  ].map((to) => [
    `it is rotated to ${to}`,
    `${READ}; + a.log 31; gzip a.log ${to}; + a.log 32; tick sends 31 32; + a.log 33; tick sends 33`,
  ])),
  "it is renamed into olddir, and later compressed":
    `${SHORT}; + a.log 4; mv a.log old/a.log.1; + a.log 5; tick sends 4 5; gzip old/a.log.1; tick`,
  "it is copied into olddir and truncated":
    `${READ}; + a.log 31; cp a.log old/a.log.1; > a.log 32; tick sends 31 32`,
  "the same, with a tick in between":
    `${GROWING}; cp a.log old/a.log.1; + a.log 11; tick sends 11; > a.log 12; tick sends 12`,
  "a neighbour that only opens like the log is left alone":
    "+ app.log 1; tick sends 1; + app.log 2; tick sends 2; + auth.2 1 2 secret; gzip auth.2; save app.log 3; tick sends 3 says gap",
  "a neighbour that shares only twenty lines is left alone":
    `${READ}; + a.log_1 1..20 101..120; > a.log x; tick sends x`,
  "a neighbour of heartbeats is left alone":
    "+ a.log hb*20; tick sends hb*20; + a.log hb; tick sends hb; + a.log_1 hb*12; > a.log x; tick sends x says gap",
  "a short log is compressed into olddir":
    `${SHORT}; + a.log 4; gzip a.log old/a.log.1.gz; + a.log 5; tick sends 4 5`,
  "a short log gets an odd name, which is no proof":
    `${SHORT}; + a.log 4; gzip a.log a.log_2027.gz; + a.log 5; tick sends 5 says gap`,
  "a log that was empty at the last pass is renamed into olddir":
    `${SHORT}; mv a.log old/a.log.1; > a.log; tick; + a.log 4; mv old/a.log.1 old/a.log.2; mv a.log old/a.log.1; > a.log; tick sends 4`,
  "the same, compressed":
    `${SHORT}; gzip a.log old/a.log.1.gz; > a.log; tick; + a.log 4; mv old/a.log.1.gz old/a.log.2.gz; gzip a.log old/a.log.1.gz; > a.log; tick says gap; tick`,
  "a log that has only ever been empty is copied into olddir and truncated":
    "> a.log; tick; + a.log 1; cp a.log old/a.log.1; > a.log; tick says gap; cp old/a.log.1 a.log.1; tick sends 1",
  "the same, with a pass before the truncation":
    "> a.log; tick; + a.log 1 2; cp a.log old/a.log.1; tick sends 1 2; > a.log 3; tick sends 3",
  "a log that has only ever been empty is renamed into olddir":
    "> a.log; tick; + a.log 1; mv a.log old/a.log.1; > a.log; tick sends 1",
  "an empty log is rotated twice, and only one file is kept":
    "> a.log; tick; + a.log 1; mv a.log a.log.1; > a.log; + a.log 2; mv a.log a.log.1; > a.log; tick sends 2 says gap",
  "another instance's file below the log opens with the log's one line":
    "+ a.log 1; tick sends 1; + /away/z 1 secret; gzip /away/z old/a.log.1.gz; > a.log 2; tick sends 2 says gap",
  "a copy stays beside a log that is rotated twice more":
    "+ a.log 1 2; cp a.log a.log-20270101; tick sends 1 2; + a.log 3; mv a.log a.log-20270102; > a.log; tick sends 3; + a.log 4; cp a.log a.log-20270103; > a.log; tick sends 4; touch a.log; tick",
  "an empty log gets lines while another log's file, and a backup, are compressed":
    "> a.log; tick; + a.log 1; + a.info.1 x; gzip a.info.1; gzip -k a.log a.log.bak.gz; gzip -k a.log a.log_2.gz; tick sends 1",
  "an empty log is rotated by renamecopy, and made anew by its writer":
    "> a.log; tick; + a.log 1; mv a.log a.tmp; cp a.tmp a.log.1; rm a.tmp; + a.log 2; tick sends 1 2",
  "a log with one line read is copied into the olddir that it used before":
    `${SHORT}; cp a.log old/a.log.1; > a.log 4; tick sends 4; + a.log 5; mv old/a.log.1 old/a.log.2; cp a.log old/a.log.1; > a.log; tick sends 5`,
  "an empty log is rotated into olddir behind one that was read":
    `${SHORT}; mv a.log old/a.log.1; > a.log; mv old/a.log.1 old/a.log.2; mv a.log old/a.log.1; > a.log; tick`,
  "two writers log one line, and the one in the rotated file goes on":
    `${SHORT}; mv a.log a.log.1; + a.log x; tick sends x; + a.log.1 x 4 5; tick sends x 4 5`,
  "a rotated file is removed while what it has gained waits":
    `${SHORT}; mv a.log a.log.1; + a.log x; tick sends x; + a.log.1 x; tick; rm a.log.1; tick says gap`,
  "a gzip in olddir has only just begun":
    `${READ}; + a.log 31; gzip -k a.log /away/z; cp /away/z old/a.log.1.gz; cut old/a.log.1.gz 12; save a.log 32; tick; cp /away/z old/a.log.1.gz; tick sends 31 32`,
  "a backup that starts with the log is left alone":
    `${READ}; + t 1..30 secret; gzip t backup.gz; rm a.log; tick`,
  "a plain neighbour is left alone if the log was not truncated":
    `${READ}; + a-2027.out 1..30; rm a.log; tick; + a-2027.out other; tick`,
  "another user's neighbour is left alone":
    `${READ}; + a.log 31; gzip a.log a.log_1.gz; chown a.log_1.gz; tick`,
  "a neighbour that may be the destination is left alone":
    `${READ}; + a.out 1..30 other; > a.log x; tick sends x`,
  "a neighbour that was taken by its content is not followed as it grows":
    `${READ}; + a.out2 1..30; > a.log x; tick sends x; + a.out2 other; tick`,
  "of two rotations out of the patterns, the later is named":
    `${READ}; mv a.log a.log_1; + a.log 31; mv a.log a.log_2; + a.log 32; tick sends 32 says gap`,

  // Gaps.
  "a growing log is replaced": `${GROWING}; save a.log x; tick sends x says gap; tick`,
  "a growing log is removed, and later has a successor":
    `${GROWING}; rm a.log; tick; + a.log x; tick sends x says gap`,
  "drains were stopped for longer than rotate 2":
    `${SHORT}; rm a.log; + a.log.2 x; + a.log.1 y; + a.log z; tick sends x y z says gap`,
  "the same, when the log was empty at the last pass":
    `${SHORT}; mv a.log a.log.1; tick; rm a.log.1; + a.log.2 x; + a.log.1 y; tick sends x y says gap`,
  "an old, finished file is removed":
    `${GROWING}; mv a.log a.log.1; + a.log x; tick sends x; rm a.log.1; tick`,
  "a refused file is removed":
    "+ a.log 1; refuse a.log; tick says writable_by_others; rm a.log; tick says gap; tick",
  "a log is refused, grows, and is removed":
    `${SHORT}; refuse a.log; + a.log 4; tick says writable_by_others; rm a.log; tick says gap`,
  "a refused file is saved anew":
    "+ a.log 1; refuse a.log; tick says writable_by_others; save a.log 1; tick sends 1",
  "an older copy lacks lines that were seen":
    "+ a.log 1..30; tick 20 sends 1..20; save a.log 1..10 x; tick sends x says rewritten gap",
  "a log with lines unread is emptied":
    "+ a.log 1..3; tick 1 sends 1; > a.log; tick; wait 400; tick says gap",

  // Room that is allocated in advance.
  "records are written over NULs, and the file is cut to length":
    "+ a.log 1; pad a.log; tick sends 1; fill a.log 2 3; tick sends 2 3; fill a.log 4; unpad a.log; tick sends 4",

  // Order.
  "winston's maxSize": "+ a.log 1; + a1.log 2; + a2.log 3; + a10.log 4; tick sends 1..4",
  "winston's tailable":
    "+ a.log 1; tick sends 1; + a.log 2; mv a.log a1.log; + a.log 3; mv a1.log a2.log; mv a.log a1.log; + a.log 4; tick 1 sends 2; tick sends 3 4",
  "rotatelogs -n":
    "+ a.log 1; tick sends 1; + a.log 2; + a.log.1 3; + a.log.2 4; tick sends 2..4; > a.log 5; > a.log.1 6; tick sends 5 6",
  "logrotate's extension": "+ a.2.log 1; + a.1.log 2; + a.log 3; tick sends 1..3",
  "numbers that count upward": "+ a.log.1 1; + a.log.2 2; + a.log.3 3; + a.log 4; tick sends 1..4",
  "jobs go in name order": "+ job-10.log 2; + job-2.log 1; tick sends 1 2",
  "a late writer does not make a rotated file newer":
    "+ a.log.1 1; + a.log 3; + a.log.1 2; tick sends 1..3",

  // Half lines.
  "half a line parks once its live file has been closed and quiet for a day":
    "+ a.log 1 ~x; tick sends 1; wait 80000; tick; wait 8000; open a.log; tick; close a.log; tick parks ~x",
};
