#include "tests/unit/plans.h"

#include "compile/derive.h"
#include "compile/draft.h"
#include "gate/plan_file.h"
#include "tests/unit/scratch.h"
#include "util/cleanup.h"
#include "util/file.h"

void add_rules(struct plan *plan, const struct plan_grant *grant, const struct plan_rule *rules,
               size_t count)
{
    struct plan next = {0};

    assert_int_equal(plan_with_grant(plan, grant, "test", rules, count, &next), 0);
    plan_free(plan);
    *plan = next;
}

void add_kept(struct plan *plan, struct plan_kept kept)
{
    struct plan_draft draft = draft_from(plan);

    plan_add_kept(&draft, kept);
    plan_free(plan);
    *plan = draft_finish(&draft);
}

void save_plan(const struct plan *plan, const char *path)
{
    size_t size = 0;
    AUTO_FREE char *content = plan_format(plan, &size);

    assert_int_equal(file_replace(path, content, size, 0600), 0);
}
