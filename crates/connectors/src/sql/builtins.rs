//! The words that may stand before `(` in a query that changes nothing.

use std::collections::HashSet;
use std::sync::LazyLock;

const SYNTAX: &str = "all and any array as between by case cast cube distinct else escape except exists filter first \
    from glob group grouping groups having ilike in intersect is join lateral like limit materialized next not offset \
    on or over overlaps range rollup row rows select sets some then to top union using values when where zone";

const TYPES: &str = "bit char character dec decimal float interval nchar numeric nvarchar time timestamp timestamptz \
    varbinary varchar varying text bool int2 int4 int8 float4 float8";

const FUNCTIONS: &str = "abs acos age array_agg array_append array_cat array_length array_position array_remove \
    array_to_json array_to_string ascii asin atan atan2 avg bit_and bit_length bit_or bool_and bool_or btrim \
    cardinality cbrt ceil ceiling changes char_length character_length charindex chr clock_timestamp coalesce concat \
    concat_ws convert convert_from convert_to corr cos count count_big covar_pop covar_samp cume_dist \
    current_database current_schema current_setting current_time current_timestamp date date_bin date_part \
    date_trunc dateadd datediff datename datepart datetime day decode degrees dense_rank div encode eomonth every exp \
    extract first_value floor format gen_random_uuid generate_series generate_subscripts getdate getutcdate greatest \
    group_concat hex if ifnull iif initcap instr isfinite isnull json json_agg json_array json_array_elements \
    json_array_elements_text json_array_length json_build_array json_build_object json_each json_each_text \
    json_extract json_extract_path json_extract_path_text json_group_array json_group_object json_object \
    json_object_agg json_tree json_type json_typeof json_valid jsonb_agg jsonb_array_elements \
    jsonb_array_elements_text jsonb_array_length jsonb_build_array jsonb_build_object jsonb_each jsonb_each_text \
    jsonb_extract_path jsonb_extract_path_text jsonb_object_agg jsonb_object_keys jsonb_set jsonb_typeof julianday \
    lag last_insert_rowid last_value lead least left len length ln localtimestamp log log10 log2 lower lpad ltrim \
    make_date make_interval make_time make_timestamp make_timestamptz max md5 min mod mode month now nth_value ntile \
    nullif octet_length overlay percent_rank percentile_cont percentile_disc pg_backend_pid pg_sleep pg_typeof pi \
    position pow power pragma_table_info printf quote quote_ident quote_literal radians random randomblob rank \
    regexp_match regexp_matches regexp_replace regexp_split_to_array regexp_split_to_table repeat replace reverse \
    right round row_number row_to_json rpad rtrim sha256 sign sin split_part sqlite_version sqrt starts_with \
    statement_timestamp stddev stddev_pop stddev_samp strftime string_agg string_to_array strpos substr substring sum \
    sysdatetime tan timediff timezone to_char to_date to_hex to_json to_jsonb to_number to_regclass to_timestamp \
    total transaction_timestamp translate trim trunc typeof unhex unicode unixepoch unnest upper var_pop var_samp \
    variance version width_bucket year zeroblob";

pub fn is_harmless(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| [SYNTAX, TYPES, FUNCTIONS].into_iter().flat_map(str::split_whitespace).collect());
    WORDS.contains(word.to_ascii_lowercase().as_str())
}
