<?xml version="1.0"?>
<!-- The local runner, polled often so that a short job ends when its work does. -->
<configuration>
  <property><name>mapreduce.client.completion.pollinterval</name><value>20</value></property>
  <property><name>mapreduce.client.progressmonitor.pollinterval</name><value>20</value></property>
</configuration>
