/* Stands in for Criterion where it is missing or cannot be linked. run-cells needs only these names. */
#define Test(suite, name) __attribute__((unused)) static void suite##_##name##_test(void)
#define cr_skip_test(...) (void)0
#define cr_assert(...) (void)0
