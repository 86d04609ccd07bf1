<!--
  The two ClickHouse accounts. Put this file in the server's users.d/, and give both variables a value without < or &
  in the server's environment. ClickHouse takes an unset variable for an empty password; the compose file refuses to
  start without them. If clickhouse.database is not condorscope, change the grants to match.
-->
<clickhouse>
  <profiles>
    <condorscope_writer>
      <!-- Every version of a row is in one partition, so FINAL need not compare partitions. -->
      <do_not_merge_across_partitions_select_final>1</do_not_merge_across_partitions_select_final>
    </condorscope_writer>
    <condorscope_reader>
      <do_not_merge_across_partitions_select_final>1</do_not_merge_across_partitions_select_final>
      <readonly>1</readonly>
      <!-- A heavy query must not starve the workers' inserts. -->
      <max_execution_time>60</max_execution_time>
      <max_memory_usage>2000000000</max_memory_usage>
      <max_memory_usage_for_user>4000000000</max_memory_usage_for_user>
      <constraints>
        <!-- Grafana's plugin sends its timeout as this setting. 0 would mean no limit. -->
        <max_execution_time><min>1</min><max>300</max><changeable_in_readonly/></max_execution_time>
      </constraints>
    </condorscope_reader>
  </profiles>
  <users>
    <condorscope_writer>
      <password from_env="CONDORSCOPE_SECRET_CLICKHOUSE_WRITER"/>
      <networks><ip>::/0</ip></networks>
      <profile>condorscope_writer</profile>
      <grants>
        <query>GRANT SELECT, INSERT, CREATE DATABASE, CREATE TABLE, CREATE VIEW, DROP TABLE, DROP VIEW, ALTER TABLE, ALTER VIEW ON condorscope.*</query>
        <query>GRANT TABLE ENGINE ON ReplacingMergeTree, TABLE ENGINE ON Null</query>
      </grants>
    </condorscope_writer>
    <condorscope_reader>
      <password from_env="CONDORSCOPE_SECRET_CLICKHOUSE_READER"/>
      <networks><ip>::/0</ip></networks>
      <profile>condorscope_reader</profile>
      <grants>
        <query>GRANT SELECT ON condorscope.*</query>
      </grants>
    </condorscope_reader>
  </users>
</clickhouse>
