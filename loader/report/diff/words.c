#include "report/diff/words.h"

#include "util/account.h"
#include "util/memory.h"
#include "util/report.h"

const struct setting_words setting_words[SETTINGS] = {
    [SETTING_PAUSE_WATCHDOG] = {"watchdog", {"keep", "pause"}},
    [SETTING_AUDIT_WRITES] = {"audit", {"refusals", "writes"}},
};

const char *side_verb(enum side side)
{
    return side == BEFORE ? "loses" : "gains";
}

const char *change_verb(const struct register_change *change)
{
    if (change->wider[BEFORE] == change->wider[AFTER])
        return "changes";
    return side_verb(change->wider[BEFORE] ? BEFORE : AFTER);
}

const char *monitor_verb(const struct monitor_change *change)
{
    if (!change->sides[BEFORE])
        return "adds";
    return change->sides[AFTER] ? "changes" : "removes";
}

const char *who_noun(const struct who *who)
{
    return who->kind == SITE_PROFILE ? "profile" : account_noun(who->kind);
}

char *who_name(const struct who *who)
{
    return *who->name ? printable(who->name) : xasprintf("%u", who->id);
}

const struct who *changed_who(const struct subject_change *change)
{
    return &(change->sides[AFTER] ?: change->sides[BEFORE])->who;
}
